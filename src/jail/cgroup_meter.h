// Reads a slot's counters. They only ever grow, so a run's share is the difference of two readings.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/result.h"
#include "base/unique_fd.h"
#include "base/units.h"

namespace sandlot {

class CgroupMeter {
 public:
  struct Reading {
    Seconds cpu{};
    std::uint64_t memory_kills = 0;
    std::uint64_t memory_limit_hits = 0;  // A kill without one came from a limit further up.
    std::uint64_t refused_processes = 0;

    Reading operator-(const Reading& earlier) const;
  };

  static Result<CgroupMeter> Open(std::span<const UniqueFd> directories);

  Reading Read() const;

  std::uint64_t CurrentMemory() const;  // In bytes.

  // The part of that which is the cache of files. Rarely needed, so its file is not kept open.
  static std::uint64_t CachedMemory(std::span<const UniqueFd> directories);

  bool v1() const { return v1_; }

 private:
  bool v1_ = false;
  UniqueFd cpu_;
  UniqueFd memory_;
  UniqueFd memory_events_;
  UniqueFd memory_failures_;  // On v1 only.
  UniqueFd process_events_;
};

}  // namespace sandlot
