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
  bool IsHostLow() const;
  void MeasureNext(const std::string& after);
  void Judge(Workspace& workspace, DiskUse now);

  const WorkspaceContext& context_;
  const LiveWorkspaces& workspaces_;
  std::map<std::string, DiskUse> known_;  // What growth is measured from.
  Clock::time_point round_start_;
  bool is_host_low_ = false;  // In this round.
  Timer next_round_;
  std::unique_ptr<Operation> measuring_;
};

}  // namespace sandlot
