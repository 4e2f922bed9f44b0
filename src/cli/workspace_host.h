// The back ends for workspaces that this host and these settings allow.
#pragma once

#include <set>

#include "backend/launched_workspaces.h"
#include "cli/settings.h"

namespace sandlot {

class WorkspaceHost {
 public:
  // Forks a launcher for each of `names`, so call it before any thread, socket or database is open.
  // `image` is the path of the one for workspaces that name none.
  WorkspaceHost(EventLoop& loop, const Settings& settings, const std::string& image,
                const Ownership& ownership, const std::set<std::string>& names);

  const WorkspaceBackends& backends() const { return backends_; }
  std::vector<const LauncherProcess*> launchers() const;

 private:
  std::vector<std::unique_ptr<LaunchedWorkspaces>> started_;
  WorkspaceBackends backends_;
};

// The provider's settings, with the URL and the key from wherever the operator has put them.
Result<ProviderOptions> CompleteProvider(const Settings& settings, const std::string& name);

// Starts one on the default back end, and says what to change if that fails. It runs the loop.
Result<> ProveWorkspaces(const WorkspaceContext& context);

}  // namespace sandlot
