// Listings on stdout.
#pragma once

#include <string>
#include <vector>

namespace sandlot {

using Table = std::vector<std::vector<std::string>>;

// The first row is the heading. Control characters are shown as spaces.
void PrintTable(const Table& rows);

}  // namespace sandlot
