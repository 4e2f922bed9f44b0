// One workspace's cgroups, which freeze together:
//
//   workspaces/ID/agent   the agent, so that it works whatever the commands have used up
//   workspaces/ID/user    the commands, under the workspace's limits
#pragma once

#include <string>
#include <vector>

#include "jail/cgroup_tree.h"
#include "jail/report.h"

namespace sandlot {

class WorkspaceCgroups {
 public:
  WorkspaceCgroups(const CgroupTree& tree, std::string_view id);

  // Returns the files that the agent is given; see channel/agent.h.
  Result<Descriptors> Make(const SlotLimits& limits) const;

  // Moves the calling process.
  Result<> JoinAsAgent() const;

  Result<> Freeze() const;
  Result<> Thaw() const;

  // These work on the two leaves, so a pause neither undoes them nor is undone. The first does not
  // wait, and says whether all is frozen yet.
  bool FreezeForBackup() const;
  void ThawAfterBackup() const;

  bool Exist() const;

  // Kills all that is in them first. They need not exist.
  Result<> Remove() const;

 private:
  const Hierarchy& With(std::string_view controller) const;

  std::vector<Hierarchy> places_;
};

}  // namespace sandlot
