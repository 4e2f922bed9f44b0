// The back end for workspaces that this host and these settings allow, if any.
#pragma once

#include "backend/native/native_workspaces.h"
#include "cli/settings.h"

namespace sandlot {

// Forks a launcher, so call it before any thread, socket or database is open. `image` is the path
// of the one for workspaces that name none.
Result<std::unique_ptr<NativeWorkspaces>> StartWorkspaceBackend(EventLoop& loop,
                                                                const Settings& settings,
                                                                const std::string& image);

// Says what to change, if it does not work. It runs the loop.
Result<> ProveWorkspaces(const WorkspaceContext& context);

}  // namespace sandlot
