"""Draws the revenue of each region."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd


def run(inputs: Any) -> dict[str, object]:
    orders = pd.read_excel(inputs.sheet)
    revenue = (orders["price"] * orders["quantity"]).groupby(orders["region"]).sum().sort_values()
    plt.barh(revenue.index, revenue)
    plt.title(inputs.title)
    plt.savefig("revenue.png", bbox_inches="tight")
    return {"chart": "revenue.png", "revenue": revenue.to_dict()}
