// Sizes and times carry their unit in their type.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace sandlot {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct MiB {
  std::uint64_t count = 0;

  constexpr std::uint64_t bytes() const { return count << 20U; }
  auto operator<=>(const MiB&) const = default;
};

}  // namespace sandlot
