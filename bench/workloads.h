// What is run. Each takes a number that differs on every call and must be seen to have used it.
#pragma once

#include <array>
#include <string_view>

namespace sandlot::bench {

struct Workload {
  bool is_python() const { return language == "python"; }

  std::string_view name;
  std::string_view language;
  std::string_view code;  // Returns {"total": 2 * n + 3}.
};

// With `n` in place of the braces in the middle.
inline constexpr std::string_view kInputs =
    R"({{"records":[{{"region":"a","price":{},"quantity":2}},{{"region":"b","price":1,"quantity":3}}]}})";

inline constexpr std::array kWorkloads{
    Workload{"trivial Python", "python", R"(
def run(inputs):
    return {"total": sum(r["price"] * r["quantity"] for r in inputs.records)}
)"},
    Workload{"trivial Node", "javascript", R"(
async function main(records) {
  return { total: records.reduce((sum, r) => sum + r.price * r.quantity, 0) };
}
)"},
    Workload{"pandas group-by", "python", R"(
import pandas as pd

def run(inputs):
    frame = pd.DataFrame(inputs.records)
    frame["cost"] = frame["price"] * frame["quantity"]
    return {"total": int(frame.groupby("region")["cost"].sum().sum())}
)"},
};

// Their work grows with `n`.
inline constexpr std::array kComputations{
    Workload{"Python arithmetic", "python", R"(
def run(inputs):
    n, mixed = inputs.records[0]["price"], 1
    for i in range(n * 10_000):
        mixed = (mixed * 31 + i) % 65521
    return {"total": 2 * n + 3 + mixed // 65521}
)"},
    Workload{"Python objects", "python", R"(
def run(inputs):
    n = inputs.records[0]["price"]
    rows = [{"id": i, "name": str(i * 7919 % 1000)} for i in range(n * 300)]
    for key in ("name", "id") * 3:
        rows.sort(key=lambda row: row[key])
    return {"total": 2 * (len(rows) // 300) + 3}
)"},
    Workload{"Node arithmetic", "javascript", R"(
async function main(records) {
  const n = records[0].price;
  let mixed = 1;
  for (let i = 0; i < n * 100000; i++) mixed = (mixed * 31 + i) % 65521;
  return { total: 2 * n + 3 + Math.floor(mixed / 65521) };
}
)"},
    Workload{"Node objects", "javascript", R"(
async function main(records) {
  const n = records[0].price;
  let rows = Array.from({ length: n * 200 }, (_, id) => ({ id, name: `${(id * 7919) % 1000}` }));
  for (const key of ["name", "id", "name", "id"]) {
    rows = rows.map((row) => ({ ...row })).sort((a, b) => (a[key] < b[key] ? -1 : 1));
  }
  return { total: 2 * (rows.length / 200) + 3 };
}
)"},
};

}  // namespace sandlot::bench
