// Timing.
#pragma once

#include <vector>

#include "base/units.h"
#include "contenders.h"

namespace sandlot::bench {

struct Sample {
  Milliseconds Percentile(double fraction) const;

  std::vector<Milliseconds> latencies;  // Sorted.
  Seconds elapsed{};
  Seconds cpu{};  // Of the whole machine, so the kernel's deferred work and the client count too.
};

// Each client calls in a loop, with `pause` between calls, for `duration` or at least once.
Result<Sample> Measure(const std::vector<Client>& clients, Seconds duration, Seconds pause);

}  // namespace sandlot::bench
