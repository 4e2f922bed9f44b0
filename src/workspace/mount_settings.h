// The setting `mounts`: a list of {"disk"?, "disk_mib"?, "host_path"?, "sub_path"?, "path",
// "read_only"?}. It names disks of any project, so only a door may write it.
#pragma once

#include <vector>

#include "base/json.h"
#include "jail/workspace_mounts.h"

namespace sandlot {

using WorkspaceMounts = std::vector<WorkspaceMount>;

// One that is within another comes after it.
Result<WorkspaceMounts> ParseMounts(const Json& list);

// What is mounted in place of the workspace's own volume, or null.
const WorkspaceMount* MountOverVolume(const WorkspaceMounts& mounts);

}  // namespace sandlot
