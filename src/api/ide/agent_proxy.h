// Stands in for FastGPT's sandbox proxy, and for the IDE agent behind it: the daemon answers the
// browser itself, with the calls of the workspace's own agent. See docs/fastgpt-editor.md.
#pragma once

#include "api/ide/options.h"
#include "api/ide/session_cache.h"
#include "http/router.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

class AgentProxy {
 public:
  // Refuses settings that cannot work.
  static Result<> Check(const AgentProxyOptions& options);

  // The two routers may be one. It must outlive their servers.
  AgentProxy(Router& router, Router& preview_router, Storage& storage, WorkspaceService& workspaces,
             AgentProxyOptions options);

 private:
  Result<> CheckIsOn() const;
  void AddSocketRoutes(Router& router);
  void AddPreviewRoute(Router& router, bool shares_api_origin);

  ide::ProxyContext context_;
  ide::SessionCache sessions_;
};

}  // namespace sandlot
