// Our cgroups, all beneath the one that we were started in, and removed again on destruction:
//
//   sandlot-RANDOM/servers    the fork servers
//   sandlot-RANDOM/runs       the memory limit of all runs together
//   sandlot-RANDOM/runs/N     the limits of slot N
#pragma once

#include <memory>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "jail/host_cgroups.h"
#include "jail/spec.h"

namespace sandlot {

class CgroupTree {
 public:
  // Also removes the trees of daemons that were killed.
  static Result<std::unique_ptr<CgroupTree>> Create(MiB total_memory);

  CgroupTree() = default;
  CgroupTree(const CgroupTree&) = delete;
  CgroupTree& operator=(const CgroupTree&) = delete;
  ~CgroupTree();

  // Moves the calling process.
  Result<> JoinServers() const;

  // Returns the slot's directory in each hierarchy. Whoever holds one can join it and read its
  // counters, but can neither change its limits nor climb out of the tree.
  Result<std::vector<UniqueFd>> MakeSlot(std::uint32_t number, const SlotLimits& limits) const;

 private:
  struct Top {
    Hierarchy hierarchy;
    std::string path;
    UniqueFd lock;  // Tells other daemons that this tree is alive.
  };

  Result<> AddTop(Hierarchy hierarchy, const std::string& name, MiB total_memory);

  std::vector<Top> tops_;
};

}  // namespace sandlot
