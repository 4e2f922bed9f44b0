// What is run. Each takes a number that differs on every call and must be seen to have used it.
#pragma once

#include <array>
#include <string_view>

namespace sandlot::bench {

struct Workload {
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

}  // namespace sandlot::bench
