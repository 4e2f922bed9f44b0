// Archives the workspaces that have been stopped and unused for long, one at a time.
#pragma once

#include "workspace/disk_watch.h"

namespace sandlot {

class IdleArchiver {
 public:
  using Order = std::function<Result<std::unique_ptr<Operation>>(const std::string& id,
                                                                 const Workspace::Wish&, Done<>)>;

  IdleArchiver(const WorkspaceContext& context, const LiveWorkspaces& live, Order order);

 private:
  void Sweep();
  Result<std::unique_ptr<Operation>> Archive(const std::string& id, WallTime last_use, Done<> done);

  const WorkspaceContext& context_;
  const LiveWorkspaces& live_;
  Order order_;
  std::map<std::string, Clock::time_point> failures_;
  Timer next_sweep_;
  std::unique_ptr<Sequence> sweep_;
};

}  // namespace sandlot
