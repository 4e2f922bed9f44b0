import type { Language } from "../api/types";
import type { Draft } from "./draft";

const ORDERS = `[{"item": "Spade", "price": 12.5,
  "count": 4},
 {"item": "Bucket", "price": 3.25,
  "count": 10}]`;

const FIELDS_OF_STARTERS: Pick<Draft, "inputs" | "outputs"> = {
  inputs: [{ name: "orders", type: "array", text: ORDERS }],
  outputs: [
    { name: "total", type: "number" },
    { name: "lines", type: "array" },
  ],
};

export const STARTERS: Record<Language, Draft> = {
  python: {
    language: "python",
    code: `def run(inputs: Inputs) -> Outputs:
    lines = []
    for order in inputs.orders:
        cost = order["price"] * order["count"]
        lines.append({"item": order["item"], "cost": cost})

    print(f"Priced {len(lines)} orders")
    total = sum(line["cost"] for line in lines)
    return {"total": total, "lines": lines}
`,
    ...FIELDS_OF_STARTERS,
  },
  javascript: {
    language: "javascript",
    code: `import _ from "lodash";

function main(orders) {
  const lines = orders.map(({ item, price, count }) => {
    return { item, cost: price * count };
  });
  console.log("Priced", lines.length, "orders");
  return { total: _.sumBy(lines, "cost"), lines };
}
`,
    ...FIELDS_OF_STARTERS,
  },
};

export const EXAMPLES: Record<string, Draft> = {
  "Price orders (Python)": STARTERS.python,
  "Price orders (JavaScript)": STARTERS.javascript,
  "Draw a chart": {
    language: "python",
    code: `import matplotlib.pyplot as plt
import pandas as pd


def run(inputs: Inputs) -> Outputs:
    sales = pd.DataFrame(inputs.sales).set_index("q")
    sales.plot.bar(figsize=(6, 3), rot=0, title=inputs.title)
    plt.xlabel("Quarter")
    plt.savefig("sales.png", dpi=120, bbox_inches="tight")

    totals = sales.agg(["sum", "max"]).T.reset_index(names="shop")
    print(f"Charted {len(sales)} quarters")
    return {"chart": "sales.png", "totals": totals.to_dict("records")}
`,
    inputs: [
      { name: "title", type: "string", text: "Units sold" },
      {
        name: "sales",
        type: "array",
        text: `[{"q": 1, "east": 12, "west": 9},
 {"q": 2, "east": 15, "west": 13},
 {"q": 3, "east": 17, "west": 18}]`,
      },
    ],
    outputs: [
      { name: "chart", type: "file" },
      { name: "totals", type: "array" },
    ],
  },
  "Clean a spreadsheet": {
    language: "python",
    code: `import io

import pandas as pd

SAMPLE = "item,price\\nSpade,12.5\\nSpade,12.5\\nRake,\\nBucket,3.25\\n"


def run(inputs: Inputs) -> Outputs:
    # Upload a CSV or Excel file as "sheet". It arrives as a path.
    if inputs.sheet and inputs.sheet.lower().endswith(".xlsx"):
        table = pd.read_excel(inputs.sheet)
    else:
        table = pd.read_csv(inputs.sheet or io.StringIO(SAMPLE))
    cleaned = table.dropna().drop_duplicates()
    cleaned.to_csv("cleaned.csv", index=False)
    return {"cleaned": "cleaned.csv", "dropped": len(table) - len(cleaned)}
`,
    inputs: [{ name: "sheet", type: "file", text: "", isOptional: true }],
    outputs: [
      { name: "cleaned", type: "file" },
      { name: "dropped", type: "integer" },
    ],
  },
  "Watch the console": {
    language: "javascript",
    code: `import dayjs from "dayjs";
import { setTimeout as sleep } from "node:timers/promises";

async function main(start, weeks) {
  for (let week = 1; week <= weeks; week++) {
    const end = dayjs(start).add(week, "week");
    console.log("Week", week, "ends on", end.format("D MMM"));
    await sleep(300);
  }
  return { end: dayjs(start).add(weeks, "week").toDate() };
}
`,
    inputs: [
      { name: "start", type: "date", text: "2025-04-30" },
      { name: "weeks", type: "integer", text: "4" },
    ],
    outputs: [{ name: "end", type: "date" }],
  },
};
