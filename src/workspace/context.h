// What all workspaces share.
#pragma once

#include "base/workers.h"
#include "egress/dialer.h"
#include "replica/replicas.h"
#include "skill/skills.h"
#include "workspace/options.h"
#include "workspace/records.h"

namespace sandlot {

template <class T = void>
using Done = WorkspaceBackend::Done<T>;

// By name, each with the reason if it could not be started.
using WorkspaceBackends = std::map<std::string, Result<WorkspaceBackend*>>;

struct WorkspaceContext {
  Result<WorkspaceBackend*> Backend(const std::string& name) const;

  // The same, if a disk may be made or booted there now.
  Result<WorkspaceBackend*> UsableBackend(const std::string& name) const;

  EventLoop& loop;
  Workers& workers;
  WorkspaceRecords records;  // These two are for the workers,
  Skills skills;
  WorkspaceRecords reader;  // and these two for the loop.
  Skills skill_reader;
  const Blobs& archives;
  WorkspaceBackends backends;
  Replicas& replicas;
  Dialer& dialer;
  WorkspaceOptions options;
  // Has the user's shared workspace absorb an archived one of the scope `chat`, and gives its id.
  std::function<Result<std::unique_ptr<Operation>>(const WorkspaceRecord&, Done<std::string>)>
      hand_over;
};

}  // namespace sandlot
