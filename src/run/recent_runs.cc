#include "run/recent_runs.h"

#include <algorithm>

namespace sandlot {

RecentRuns::Step& RecentRuns::Current(const std::string& project, WallTime now) {
  const WallTime start = now - now.time_since_epoch() % kStepLength;
  std::deque<Step>& steps = steps_[project];
  // The clock may have been set back.
  while (!steps.empty() && steps.back().start > start) steps.pop_back();
  if (steps.empty() || steps.back().start < start) steps.push_back({.start = start});
  while (steps.front().start <= now - kSpan) steps.pop_front();
  return steps.back();
}

void RecentRuns::Count(const std::string& project, const RunReport& report, Seconds waited,
                       WallTime now) {
  Step& step = Current(project, now);
  ++step.runs;
  if (!report.outcome) ++step.errors;
  step.wall += report.usage.wall;
  step.longest = std::max<Milliseconds>(step.longest, report.usage.wall);
  step.waited += waited;
}

void RecentRuns::NoteQueue(const std::string& project, std::uint64_t length, WallTime now) {
  if (length == 0) return;
  std::uint64_t& most = Current(project, now).most_queued;
  most = std::max(most, length);
}

std::vector<RecentRuns::Step> RecentRuns::Steps(const std::string& project, WallTime now) const {
  std::vector<Step> recent;
  if (const auto found = steps_.find(project); found != steps_.end()) {
    std::ranges::copy_if(found->second, std::back_inserter(recent),
                         [now](const Step& step) { return step.start > now - kSpan; });
  }
  return recent;
}

}  // namespace sandlot
