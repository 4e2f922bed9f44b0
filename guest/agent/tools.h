// The calls `pack` and `unpack`. Each runs in a process of its own like any command, as the
// workspace's user and within its limits, so an archive can do nothing that a command could not.
#pragma once

#include "agent/commands.h"

namespace sandlot::agent {

Call ToolCall(Agent& agent, Commands& commands, const Json& request, Stream& stream);

// The process' `main`. It leaves its result, or its failure, on stderr.
int RunTool(const Json& request);

}  // namespace sandlot::agent
