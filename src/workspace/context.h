// What all workspaces share.
#pragma once

#include "base/workers.h"
#include "egress/dialer.h"
#include "skill/skills.h"
#include "workspace/options.h"
#include "workspace/records.h"

namespace sandlot {

template <class T = void>
using Done = WorkspaceBackend::Done<T>;

struct WorkspaceContext {
  EventLoop& loop;
  Workers& workers;
  WorkspaceRecords records;  // These two are for the workers,
  Skills skills;
  WorkspaceRecords reader;  // and these two for the loop.
  Skills skill_reader;
  const Blobs& archives;
  WorkspaceBackend* backend = nullptr;
  Dialer& dialer;
  WorkspaceOptions options;
  // Has the user's shared workspace absorb an archived one of the scope `chat`, and gives its id.
  std::function<Result<std::unique_ptr<Operation>>(const WorkspaceRecord&, Done<std::string>)>
      hand_over;
};

}  // namespace sandlot
