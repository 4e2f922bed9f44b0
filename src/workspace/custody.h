// Brings a request to its workspace. One that is in use is an object on one replica, which holds it
// until it is dormant; the others pass their requests on.
#pragma once

#include "workspace/disk_watch.h"

namespace sandlot {

class Custody {
 public:
  using Started = Result<std::unique_ptr<Operation>>;
  using Reached = std::move_only_function<void(const Result<>&, const WorkspaceRecord& now)>;

  explicit Custody(const WorkspaceContext& context);

  // Takes up those that were left running or unfinished, now and whenever a replica goes.
  Result<> Recover();

  // Each fails with kNotFound.
  Result<WorkspaceRecord> Find(const std::string& id) const;
  Result<WorkspaceRecord> Find(const WorkspaceIdentity& identity) const;

  // Does nothing if another replica has just made one of that identity.
  Result<> Create(WorkspaceRecord record);

  // These take what Find has just given, and never call back before they return.
  Started Reach(WorkspaceRecord record, const Workspace::Wish& wish, Reached done);
  Result<std::unique_ptr<Stream>> Call(WorkspaceRecord record, const Json& call);
  Result<std::unique_ptr<Stream>> Peek(const WorkspaceRecord& record, const Json& call);

  const LiveWorkspaces& live() const { return live_; }

 private:
  // Null if another replica holds it, whom `record` then names.
  Result<Workspace*> Take(WorkspaceRecord& record);
  Workspace& Revive(WorkspaceRecord record);
  void RecoverOrphans();
  Started ServeReach(const Json& arguments, Stream& stream);

  const WorkspaceContext& context_;
  LiveWorkspaces live_;
  std::map<WorkspaceIdentity, std::string> live_ids_;
  std::unique_ptr<Operation> recovering_;
};

}  // namespace sandlot
