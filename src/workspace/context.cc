#include "workspace/context.h"

#include <fmt/core.h>

namespace sandlot {

Result<WorkspaceBackend*> WorkspaceContext::Backend(const std::string& name) const {
  const auto found = backends.find(name);
  if (found != backends.end() && found->second) return found->second;
  return Fail(fmt::format("this server cannot use the back end {}: {}", name,
                          found == backends.end() ? "it is not in workspaces.backends"
                                                  : found->second.error().message),
              ErrorKind::kWorkspacesUnavailable);
}

Result<WorkspaceBackend*> WorkspaceContext::UsableBackend(const std::string& name) const {
  WorkspaceBackend* backend = TRY(Backend(name));
  if (!backend->capabilities().is_local || !replicas.has_others()) return backend;
  return Fail(
      fmt::format("several replicas cannot share {} workspaces, whose disks are on one host; set "
                  "workspaces.backend, and move any that exist while one replica is running",
                  name),
      ErrorKind::kWorkspacesUnavailable);
}

}  // namespace sandlot
