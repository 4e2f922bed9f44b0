// Timing.
#pragma once

#include <cmath>
#include <thread>
#include <vector>

#include "base/units.h"
#include "contenders.h"

namespace sandlot::bench {

struct Options {
  std::uint64_t Scaled(std::uint64_t full) const {
    return std::llround(std::ceil(static_cast<double>(full) * scale));
  }

  std::string sandlot;
  std::string image;
  std::string part;
  std::string only;
  double seconds = 10;
  double scale = 1;
  std::size_t clients = 4UL * std::thread::hardware_concurrency();
};

std::vector<Client> Clients(std::size_t count, const std::function<Client()>& make);

struct Sample {
  double Rate() const { return static_cast<double>(latencies.size()) / elapsed.count(); }
  Milliseconds Percentile(double fraction) const;
  Sample& operator+=(const Sample& more);

  std::vector<Milliseconds> latencies;  // Sorted.
  Seconds elapsed{};
  Seconds cpu{};  // Of the whole machine, so the kernel's deferred work and the client count too.
};

// Each client calls in a loop, with `pause` between calls, for `duration` or at least once.
Result<Sample> Measure(const std::vector<Client>& clients, Seconds duration, Seconds pause);

}  // namespace sandlot::bench
