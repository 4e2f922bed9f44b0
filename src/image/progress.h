// Tells on stderr how a long copy is getting on.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "base/units.h"

namespace sandlot {

class Progress {
 public:
  enum class Start : std::uint8_t { kAnnounced, kQuiet };  // The second is for what is often quick.

  explicit Progress(std::string step, Start start = Start::kAnnounced) : step_(std::move(step)) {
    if (start == Start::kAnnounced) fmt::print(stderr, "{}\n", step_);
  }

  std::uint64_t bytes() const { return bytes_; }

  void Add(std::size_t bytes) {
    bytes_ += bytes;
    if (Clock::now() - last_line_ < Seconds(2)) return;
    last_line_ = Clock::now();
    fmt::print(stderr, "{}: {} MiB\n", step_, bytes_ >> 20U);
  }

 private:
  std::string step_;
  std::uint64_t bytes_ = 0;
  Clock::time_point last_line_ = Clock::now();
};

}  // namespace sandlot
