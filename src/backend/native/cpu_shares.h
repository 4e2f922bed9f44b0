// The kernel shares the CPU equally between runs, and so favours a project by their number. While
// more than one project is at work, this has each one's runs divide a single run's share.
#pragma once

#include <list>
#include <map>
#include <string>

#include "backend/native/slots.h"

namespace sandlot {

class CpuShares {
  struct Claim {
    Slot* slot = nullptr;
    Seconds cpu_at_last_look{-1};
  };

  struct Project {
    std::list<Claim> claims;
    std::uint32_t divisor = 1;
    Clock::time_point last_seen;
  };

 public:
  explicit CpuShares(EventLoop& loop) : next_round_(loop) {}

  // The slot counts for the project until the result is destroyed, and then has a whole share
  // again.
  std::unique_ptr<Operation> Enter(const std::string& project, Slot& slot);

 private:
  class Membership;

  void Rebalance();

  std::map<std::string, Project> projects_;  // Those that have had a run going of late.
  Timer next_round_;
};

}  // namespace sandlot
