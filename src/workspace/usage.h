// What a workspace uses now. Asking wakes nothing, and does not keep it from stopping when idle.
#pragma once

#include <optional>

#include "workspace/workspace_service.h"

namespace sandlot {

struct WorkspaceUsage {
  WorkspaceLimits limits;
  // These two are known while it runs,
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> cpu_ms;
  std::optional<std::uint64_t> disk_bytes;  // and this of a disk on this host.
};

Result<WorkspaceLimits> LimitsOf(const WorkspaceContext& context, const WorkspaceRecord& record);

Result<std::unique_ptr<Operation>> MeasureWorkspace(WorkspaceService& workspaces,
                                                    const WorkspaceRecord& record,
                                                    Done<WorkspaceUsage> done);

}  // namespace sandlot
