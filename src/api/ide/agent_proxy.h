// Stands in for FastGPT's sandbox proxy, and for the IDE agent behind it.
#pragma once

#include "api/ide/options.h"
#include "http/router.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

class AgentProxy {
 public:
  // Refuses settings that cannot work.
  static Result<> Check(const AgentProxyOptions& options);

  AgentProxy(Router& router, Router& preview_router, Storage& storage, WorkspaceService& workspaces,
             AgentProxyOptions options);
};

}  // namespace sandlot
