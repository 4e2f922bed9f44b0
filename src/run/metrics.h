// Counts runs, and writes the counts in Prometheus' text format.
#pragma once

#include <array>
#include <map>
#include <string>

#include "run/run.h"

namespace sandlot {

// Appends a metric that has one value and no labels.
void WriteMetric(std::string& text, std::string_view name, std::string_view help, double value);

class RunMetrics {
 public:
  void Count(Language language, const RunReport& report, Seconds waited);
  void CountBusy() { ++busy_; }
  std::string Text() const;

 private:
  struct Histogram {
    static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                        0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 120.0};
    void Add(Seconds time);
    void Write(std::string& text, std::string_view name, std::string_view help) const;

    std::array<std::uint64_t, kBounds.size() + 1> counts{};
    Seconds sum{};
  };

  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> runs_;
  Histogram duration_;
  Histogram wait_;
  Seconds cpu_{};
  std::uint64_t busy_ = 0;
  std::uint64_t network_bytes_ = 0;
};

}  // namespace sandlot
