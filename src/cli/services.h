// All that stands on the engine, wired together: storage, the network, runs and workspaces.
#pragma once

#include <memory>
#include <set>

#include "cli/engine.h"
#include "run/run_service.h"
#include "workspace/workspace_service.h"

namespace sandlot {

class Services {
 public:
  // Opens what needs the caller's privileges, and starts no thread. `lock` is from
  // LockDataDirectory.
  static Result<std::unique_ptr<Services>> Open(Engine& engine, const Settings& settings,
                                                UniqueFd lock, WorkspaceBackends workspaces = {});

  Services(Engine& engine, const Settings& settings, std::unique_ptr<Storage> storage,
           EgressPolicy policy, WorkspaceBackends workspaces);
  Services(const Services&) = delete;
  Services& operator=(const Services&) = delete;
  ~Services() { storage_->workers().Drain(); }  // Their work uses the services.

  // From now on, removes what has expired.
  void Sweep();

  Storage& storage() { return *storage_; }
  Dialer& dialer() { return dialer_; }
  RunService& runs() { return runs_; }
  WorkspaceService& workspaces() { return workspaces_; }

 private:
  std::unique_ptr<Storage> storage_;
  Dialer dialer_;
  std::unique_ptr<Operation> lambda_records_;  // Waits for the runs' threads, so it outlives them.
  RunService runs_;
  WorkspaceService workspaces_;
  Seconds sweep_interval_{60};
  Timer next_sweep_;
  std::unique_ptr<Operation> sweep_;
};

}  // namespace sandlot
