// The launcher of workspaces in an engine's containers. It has a thread for each request, and that
// of a boot lasts as long as the container.
#pragma once

#include <memory>

#include "backend/container/engine.h"
#include "jail/launcher_process.h"
#include "jail/workspace_requests.h"

namespace sandlot {

// Call before any thread exists. It succeeds even if the engine is away.
Result<std::unique_ptr<LauncherProcess>> ForkContainerWorkspaces(WorkspaceEngine& engine,
                                                                 const ImageFinder& find_image,
                                                                 std::uint64_t most_running);

}  // namespace sandlot
