// How far the workspaces of an app, or the one of a skill, are from the image that they should
// have.
#pragma once

#include "workspace/sequence.h"

namespace sandlot {

// `which` has a project, and an app or a skill. docs/lasting-workspaces.md describes the answer.
Result<std::unique_ptr<Operation>> FindUpgradeStatus(const WorkspaceContext& context,
                                                     const WorkspaceIdentity& which,
                                                     Done<Json> done);

}  // namespace sandlot
