// Files' bytes, in and out, in constant memory.
#pragma once

#include "agent/agent.h"

namespace sandlot::agent {

Call ReadFileCall(Agent& agent, const Json& request, Stream& stream);
Call WriteFileCall(Agent& agent, const Json& request, Stream& stream);

// The `read` call, for a file that is open.
std::unique_ptr<Operation> SendFile(UniqueFd file, Stream& stream);

}  // namespace sandlot::agent
