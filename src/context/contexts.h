// A workspace's contexts: interpreters that keep their variables between calls. All their state is
// in the workspace, which they reach only by commands, so they work on every back end and from any
// replica. No call is open between cells, so they do not keep it from its idle stop.
#pragma once

#include "context/cell.h"
#include "workspace/workspace_service.h"

namespace sandlot {

// In one workspace. Another ends the one that was used longest ago.
inline constexpr std::size_t kMostContexts = 32;
inline constexpr MiB kLargestCell{4};

// Destroying an operation of `Run` interrupts its cell.
class Contexts {
 public:
  Contexts(WorkspaceService& workspaces, Project project, const WorkspaceRecord& workspace);

  // Starts the context if need be. Its cells run one at a time, in order.
  WorkspaceService::Started Run(Cell cell, Done<CellReport> done) const;

  // Gives an array.
  WorkspaceService::Started List(Done<Json> done) const;

  // It is no error if there is none.
  WorkspaceService::Started Forget(ContextName name, Done<> done) const;

 private:
  class Running;

  Result<ContextName> Checked(ContextName name) const;

  WorkspaceService& workspaces_;
  Project project_;
  std::string id_;
  bool is_of_one_chat_;
};

}  // namespace sandlot
