// What each sandbox does to itself, on top of the jail that it inherits from its fork server.
#pragma once

#include <linux/filter.h>

#include <array>
#include <span>

#include "base/unique_fd.h"
#include "channel/spawn.h"

namespace sandlot::shim {

// The seccomp filter that takes away the calls which Confine itself needs.
class RunFilter {
 public:
  RunFilter();
  // Returns what seccomp(2) does with those flags.
  int Apply(unsigned flags = 0) const;

 private:
  std::array<sock_filter, 256> instructions_{};
  unsigned short count_ = 0;
};

// What each sandbox finds in its own directory.
inline constexpr std::array kOwnFolders{"work", "home", "tmp", "shm", "code"};

// Leaves no capability either.
void DropPrivileges(uid_t uid);

// Call as PID 1 of a new pid namespace. `old_network` is the slot's namespace, or -1. Returns the
// namespace that the slot should keep from now on, if that is another.
UniqueFd Confine(const SpawnRequest& request, std::span<const UniqueFd> cgroups, int old_network,
                 const RunFilter& filter);

}  // namespace sandlot::shim
