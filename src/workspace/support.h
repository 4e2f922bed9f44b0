// What a back end cannot do is refused as unsupported, and can be known beforehand.
#pragma once

#include "workspace/context.h"
#include "workspace/settings.h"

namespace sandlot {

// By the names that GET /v1/capabilities gives them.
std::vector<std::string_view> UnsupportedBy(const WorkspaceCapabilities& can);

// Wherever they come from, these settings must hold before any command runs.
Result<> CheckNetwork(const WorkspaceCapabilities& can, const WorkspaceSettings& settings);

// For a request with the settings `wishes`, which would result in `settings`.
Result<> CheckWishes(const WorkspaceCapabilities& can, const WorkspaceSettings& settings,
                     const Json& wishes);

// The same for a workspace that exists, before the changes are stored.
Result<> CheckChanges(const WorkspaceContext& context, const WorkspaceRecord& record,
                      const Json& changes);

}  // namespace sandlot
