#include "base/expiry_clock.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace sandlot {
namespace {

using Lead = WallTime::duration;  // Of the wall clock over the steady one.

constexpr Seconds kLeastJump{1};
constexpr Lead kUnknownLead = Lead::min();

// The time between two jumps.
struct Era {
  Lead lead;
  Clock::time_point end;
};

std::atomic<Lead> present_lead = kUnknownLead;
std::mutex eras_mutex;
std::vector<Era> past_eras;  // Their leads rise, since only the lowest of the latest ones matters.

Lead LeadOf(WallTime now) {
  return now.time_since_epoch() - std::chrono::floor<Lead>(Clock::now().time_since_epoch());
}

}  // namespace

void NoteWallTime(WallTime now) {
  const Lead lead = LeadOf(now);
  const Lead known = present_lead;
  if (known != kUnknownLead && std::chrono::abs(lead - known) < kLeastJump) return;
  const std::lock_guard lock(eras_mutex);
  const Lead before = present_lead.exchange(lead);
  if (before == kUnknownLead) return;
  std::erase_if(past_eras, [before](const Era& era) { return era.lead >= before; });
  past_eras.push_back({before, Clock::now()});
}

WallTime NowForExpiry(Seconds lifetime) {
  const WallTime now = Now();
  const Clock::time_point steady = Clock::now();
  const std::lock_guard lock(eras_mutex);
  const auto lowest =
      std::ranges::find_if(past_eras, [&](const Era& era) { return steady - era.end < lifetime; });
  if (lowest == past_eras.end()) return now;
  return std::min(now,
                  WallTime(std::chrono::floor<Lead>(steady.time_since_epoch()) + lowest->lead));
}

}  // namespace sandlot
