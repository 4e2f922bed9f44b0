// Runs a flow: each node as soon as those that it reads from have succeeded.
#pragma once

#include <memory>

#include "flow/flow.h"
#include "run/run_service.h"

namespace sandlot {

using FlowDone = std::move_only_function<void(Result<FlowReport>)>;

// An error, here or to `done`, means that no node has run. Destroying the operation cancels all.
Result<std::unique_ptr<Operation>> StartFlow(RunService& runs, Flow flow, FlowDone done);

}  // namespace sandlot
