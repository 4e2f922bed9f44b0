// Listings go from the newest id to the oldest, a page at a time.
#pragma once

#include <cstdint>
#include <string>

namespace sandlot {

struct PageRequest {
  std::string before = "~";  // An id; this one sorts after all.
  std::uint64_t limit = 50;
};

}  // namespace sandlot
