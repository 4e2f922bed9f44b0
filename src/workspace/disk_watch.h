// Stops a workspace that goes on growing when it has outgrown a limit which the kernel does not
// enforce, or when the host's disk is down to its reserve. One that does not grow may run, so its
// files can always be deleted.
#pragma once

#include <map>

#include "workspace/workspace.h"

namespace sandlot {

using LiveWorkspaces = std::map<std::string, std::shared_ptr<Workspace>>;

class DiskWatch {
 public:
  DiskWatch(const WorkspaceContext& context, const LiveWorkspaces& workspaces);

  bool IsLow(const WorkspaceBackend& backend) const;

 private:
  using Place =
      std::pair<std::string, std::string>;  // A workspace's id, and a disk that it writes.

  bool IsHostLow() const;
  void BeginRound();
  void MeasureNext();
  void Judge(const Place& place, MiB limit, DiskUse now);

  const WorkspaceContext& context_;
  const LiveWorkspaces& workspaces_;
  std::map<Place, MiB> due_;        // In this round, with their limits.
  std::map<Place, DiskUse> known_;  // What growth is measured from.
  Clock::time_point round_start_;
  bool is_host_low_ = false;  // In this round.
  Timer next_round_;
  std::unique_ptr<Operation> measuring_;
};

}  // namespace sandlot
