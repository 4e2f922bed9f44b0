// Proves a back end by making, booting and removing a small workspace. It runs the loop.
#pragma once

#include "workspace/workspace.h"

namespace sandlot {

Result<> CheckWorkspaces(const WorkspaceContext& context);

}  // namespace sandlot
