// Changes beneath a directory of the volume.
#pragma once

#include "agent/agent.h"

namespace sandlot::agent {

// Sends an empty note once it is watching, and then notes of {"changes", "overflow"}.
Call WatchCall(Agent& agent, const Json& request, Stream& stream);

}  // namespace sandlot::agent
