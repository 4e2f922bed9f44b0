// Every door's way to workspaces. A project sees only its own.
#pragma once

#include "project/storage.h"
#include "workspace/custody.h"
#include "workspace/idle_archiver.h"
#include "workspace/volumes.h"

namespace sandlot {

class WorkspaceService {
 public:
  using Found = std::move_only_function<void(Result<WorkspaceRecord>)>;
  using Started = Result<std::unique_ptr<Operation>>;

  WorkspaceService(EventLoop& loop, Storage& storage, Dialer& dialer, WorkspaceBackends backends,
                   WorkspaceOptions options);

  // Stopping and deleting go on, if there is a back end.
  void MarkUnavailable(const std::string& why);

  // Finishes or undoes what the last daemon left, and starts archiving idle ones.
  Result<> Recover();

  // Removes what replicas that died left in the blob store. It blocks.
  Result<> SweepArchives() const;

  const Result<>& availability() const { return availability_; }

  // Whether workspaces can be started and used. `app` may be empty.
  Result<> CheckUsable(const Project& project, const std::string& app) const;

  // Finds or creates it, applies `changes` to its own settings, and starts it. `new_id` is for a
  // caller that must record the id before the workspace exists.
  Started Ensure(const Project& project, const WorkspaceIdentity& identity, const Json& changes,
                 Found done, const std::string& new_id = "");

  Started Reach(const Project& project, const std::string& id, const Workspace::Wish& wish,
                Found done);

  // The same for the operator, whatever the project.
  Started Order(const std::string& id, const Workspace::Wish& wish, Done<> done);

  // Wakes it and makes the call, which is from MakeCall. Nothing arrives before this returns.
  Result<std::unique_ptr<Stream>> Call(const Project& project, const std::string& id,
                                       const Json& call);

  // These four wake nothing. The first is Call for one that is running, and is no use of it.
  Result<std::unique_ptr<Stream>> Peek(const WorkspaceRecord& record, const Json& call) {
    return custody_.Peek(record, call);
  }
  Result<WorkspaceRecord> Find(const WorkspaceIdentity& identity) const {
    return custody_.Find(identity);
  }
  Result<WorkspaceRecord> Get(const Project& project, const std::string& id) const;
  std::unique_ptr<Operation> List(
      const WorkspaceFilter& filter,
      std::move_only_function<void(Result<std::vector<WorkspaceRecord>>)> done);

  std::size_t CountBooted() const;
  const WorkspaceContext& context() const { return context_; }
  const Volumes& volumes() const { return volumes_; }

 private:
  class Ensuring;

  Started HandOver(const WorkspaceRecord& source, Done<std::string> done);
  Result<bool> IsArchiveRecorded(const std::string& name) const;
  bool has_backend() const;

  WorkspaceContext context_;
  Result<> availability_;
  Custody custody_;
  Volumes volumes_;
  std::optional<DiskWatch> disk_watch_;
  std::optional<IdleArchiver> idle_archiver_;
};

inline StopReason ForConsolidation() {
  return {"consolidation", "chats' workspaces were being merged"};
}

}  // namespace sandlot
