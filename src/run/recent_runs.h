// How each project's runs have fared on this daemon in the last hour, for charts.
#pragma once

#include <deque>
#include <map>

#include "base/wall_time.h"
#include "run/run.h"

namespace sandlot {

class RecentRuns {
 public:
  static constexpr std::chrono::seconds kStepLength{10};
  static constexpr std::chrono::hours kSpan{1};

  struct Step {
    WallTime start;
    std::uint64_t runs = 0;  // That ended in it.
    std::uint64_t errors = 0;
    std::uint64_t refused = 0;
    std::uint64_t most_queued = 0;
    Milliseconds wall{};
    Milliseconds longest{};
    Milliseconds waited{};
  };

  void Count(const std::string& project, const RunReport& report, Seconds waited, WallTime now);
  void CountRefusal(const std::string& project, WallTime now) { ++Current(project, now).refused; }
  void NoteQueue(const std::string& project, std::uint64_t length, WallTime now);

  // Oldest first, without those in which nothing happened.
  std::vector<Step> Steps(const std::string& project, WallTime now) const;

 private:
  Step& Current(const std::string& project, WallTime now);

  std::map<std::string, std::deque<Step>> steps_;
};

}  // namespace sandlot
