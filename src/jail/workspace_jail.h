// Starts a workspace's agent as PID 1 of new namespaces. All its mounts are in its own mount
// namespace, so they and its loop device go when its last process does.
#pragma once

#include <string>

#include "jail/syscall_policy.h"
#include "jail/workspace_cgroups.h"
#include "jail/workspace_disk.h"
#include "jail/workspace_mounts.h"

namespace sandlot {

// With neither a disk nor a directory of the host, it is from the workspace's own disk.
struct JailMount {
  std::optional<WorkspaceDisk> disk;
  MiB disk_size;
  std::optional<HostDirectory> host;
  std::string below;
  std::string path;
  bool is_read_only = false;
};

struct WorkspaceJail {
  const WorkspaceCgroups& cgroups;
  const WorkspaceDisk& disk;
  const SyscallFilter& filter;
  int agent_program = -1;
  std::string image;  // Empty for the volume alone.
  SlotLimits limits;
  MiB disk_size;
  std::uint32_t first_host_id = 0;
  std::vector<JailMount> mounts;
};

// Returns the agent's channel, and an unbound socket in its network namespace. The agent becomes a
// sibling of the caller and dies with their parent. The caller is left confined, and must exit.
Result<Descriptors> StartWorkspaceJail(const WorkspaceJail& jail);

}  // namespace sandlot
