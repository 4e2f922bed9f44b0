// The Sealos Devbox API, as FastGPT uses it. A devbox is the workspace of the app "devbox" whose
// user is its name.
#pragma once

#include "http/router.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

// `api_key` opens the default project.
void AddDevboxRoutes(Router& router, Storage& storage, WorkspaceService& workspaces,
                     const std::string& api_key);

}  // namespace sandlot
