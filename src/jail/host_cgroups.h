// The cgroups that this process was started in, on v1 or v2.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/units.h"

namespace sandlot {

struct Hierarchy {
  std::string mount_point;
  std::string path;  // Of our own cgroup.
  bool v1 = false;
  std::vector<std::string> controllers;  // Those of ours that it holds.

  bool Has(std::string_view controller) const;
};

// Those with the memory, pids and CPU controllers, in that order, and then the one with `extra`.
// Takes the text of /proc/self/mountinfo and /proc/self/cgroup.
Result<std::vector<Hierarchy>> FindHierarchies(std::string_view mounts, std::string_view cgroups,
                                               const std::string& extra = "");
Result<std::vector<Hierarchy>> FindOwnHierarchies(const std::string& extra = "");

// The host's memory, or less if a cgroup above us says so.
MiB AvailableMemory();

}  // namespace sandlot
