// The Model Context Protocol, over streamable HTTP.
#pragma once

#include "api/preview/previews.h"
#include "http/router.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

class McpApi {
 public:
  // `api_key` opens the default project.
  McpApi(Router& router, Storage& storage, WorkspaceService& workspaces, const Previews& previews,
         std::string api_key);
};

}  // namespace sandlot
