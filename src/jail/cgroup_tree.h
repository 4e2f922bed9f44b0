// Our cgroups, all beneath the one that we were started in, and removed again on destruction:
//
//   sandlot-RANDOM/servers    the fork servers
//   sandlot-RANDOM/runs       the memory limit of all runs together
//   sandlot-RANDOM/runs/N     the limits of slot N
//
// Workspaces have a tree of their own, with `workspaces` in place of `runs`.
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
  enum class Tenants : std::uint8_t { kRuns, kWorkspaces };

  // Also removes the trees of daemons that were killed.
  static Result<std::unique_ptr<CgroupTree>> Create(MiB total_memory,
                                                    Tenants tenants = Tenants::kRuns);

  CgroupTree() = default;
  CgroupTree(const CgroupTree&) = delete;
  CgroupTree& operator=(const CgroupTree&) = delete;
  ~CgroupTree();

  // Each hierarchy, with the path of the tenants' common parent. The freezer comes first.
  std::vector<Hierarchy> Branches() const;

  // Moves the calling process.
  Result<> JoinServers() const;

  // Returns the slot's directory in each hierarchy. Whoever holds one can join it and read its
  // counters, but can neither change its limits nor climb out of the tree.
  Result<std::vector<UniqueFd>> MakeSlot(std::uint32_t number, const SlotLimits& limits) const;
  Result<> LimitSlot(std::uint32_t number, MiB memory) const;
  Result<> RemoveSlot(std::uint32_t number) const;

 private:
  struct Top {
    Hierarchy hierarchy;
    std::string path;
    UniqueFd lock;  // Tells other daemons that this tree is alive.
  };

  Result<> AddTop(Hierarchy hierarchy, const std::string& name, MiB total_memory);

  std::string branch_;
  std::vector<Top> tops_;
};

}  // namespace sandlot
