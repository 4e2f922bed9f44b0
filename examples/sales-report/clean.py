"""Tidies a sheet of orders: one spelling per region, numeric prices, no repeats or gaps."""

from typing import Any

import pandas as pd


def run(inputs: Any) -> dict[str, object]:
    read = pd.read_csv if inputs.sheet.lower().endswith(".csv") else pd.read_excel
    orders = read(inputs.sheet).rename(columns=lambda name: name.strip().lower())
    orders["region"] = orders["region"].str.strip().str.title()
    for column in "price", "quantity":
        digits = orders[column].astype(str).str.replace(r"[$,\s]", "", regex=True)
        orders[column] = pd.to_numeric(digits, errors="coerce")
    kept = orders.dropna(subset=["region", "price", "quantity"]).drop_duplicates("order")
    kept.to_excel("cleaned.xlsx", index=False)
    return {"cleaned": "cleaned.xlsx", "kept": len(kept), "dropped": len(orders) - len(kept)}
