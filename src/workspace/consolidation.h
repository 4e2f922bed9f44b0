// Merges workspaces of the scope `chat` into their users' shared ones. All its state is in the
// workspaces' own records, so it can be cut short anywhere and run again.
#pragma once

#include "workspace/workspace_service.h"

namespace sandlot {

struct ConsolidationRequest {
  bool is_dry_run = true;
  WorkspaceIdentity scope;  // An empty member matches any.
  std::function<void(std::string_view phase, std::size_t done, std::size_t total)> on_progress;
};

// docs/lasting-workspaces.md describes the report.
std::unique_ptr<Operation> Consolidate(WorkspaceService& service, ConsolidationRequest request,
                                       Done<Json> done);

}  // namespace sandlot
