// What OpenSandbox's API knows of a workspace besides its record: labels, an expiry, and what it
// was created with. A sandbox has its workspace's id, and is gone as soon as that is.
#pragma once

#include <map>

#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot {

inline constexpr const char* kSandboxApp = "opensandbox";

using Labels = std::map<std::string, std::string>;

// Applies an object of strings, in which null removes a label. They are as Kubernetes has them.
Result<Labels> PatchLabels(Labels labels, const Json& changes);

struct SandboxRecord {
  std::string id;
  std::string project;
  WallTime created_at;
  WallTime expires_at = WallTime::max();
  Labels labels;
  Json details;  // {"image", "entrypoint", "own_volumes"}; the last are deleted with it.
  WorkspaceState state = WorkspaceState::kRunning;  // These two are the workspace's.
  const Transition* operation = nullptr;
};

class Sandboxes {
 public:
  Sandboxes(Storage& storage, WorkspaceService& workspaces);

  // Fails with kNotFound, also for one that has expired.
  Result<SandboxRecord> Get(const Project& project, const std::string& id) const;

  // These block. The list has those with all the labels, the newest first.
  Result<std::vector<SandboxRecord>> List(const std::string& project, const Labels& labels) const;
  Result<> Insert(const SandboxRecord& sandbox) const;
  Result<> Renew(const std::string& id, WallTime expires_at) const;
  Result<Labels> Relabel(const std::string& id, const Json& changes) const;

  // To be called once an expiry is stored.
  void SweepBy(WallTime time);

  std::unique_ptr<Operation> Remove(const SandboxRecord& sandbox, Done<> done) const;

 private:
  struct Due {
    std::vector<SandboxRecord> sandboxes;
    WallTime next;
  };

  Result<Due> FindDue() const;
  void Sweep();

  Storage& storage_;
  WorkspaceService& workspaces_;
  WallTime next_sweep_ = WallTime::max();
  Timer timer_;
  std::unique_ptr<Sequence> sweep_;
};

}  // namespace sandlot
