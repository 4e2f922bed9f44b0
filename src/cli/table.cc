#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot {

void PrintTable(const Table& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    fmt::print("{}\n", Trim(line));
  }
}

}  // namespace sandlot
