// The launcher of native workspaces. It forks a helper for each request, so a slow disk holds up no
// other.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "jail/launcher_process.h"
#include "jail/workspace_disk.h"
#include "jail/workspace_requests.h"

namespace sandlot {

struct WorkspaceJailSpec {
  std::string directory;  // Absolute. It gets a folder for each workspace.
  DiskKind disk_kind = DiskKind::kImage;
  std::string_view agent;  // A static program.
  MiB total_memory;
  std::uint32_t first_host_id = 0;  // Slot N has the Nth 65,536 ids from here.
  std::uint32_t max_slots = 0;
  ImageFinder find_image;
  std::vector<std::string> host_paths;
};

// Call before any thread exists.
Result<std::unique_ptr<LauncherProcess>> ForkWorkspaceLauncher(const WorkspaceJailSpec& spec);

}  // namespace sandlot
