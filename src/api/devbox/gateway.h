// Reaches a devbox's ports, for a request to the API's listener whose host is
// devbox-ID-PORT.invalid. Unlike Sealos' gateway, it takes a token, which the info route gives.
#pragma once

#include "http/router.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

// The member `gateway` of a devbox's info.
Json DescribeGateway(const Storage& storage, const WorkspaceRecord& record);

void AddGatewayRoute(Router& router, Storage& storage, WorkspaceService& workspaces);

}  // namespace sandlot
