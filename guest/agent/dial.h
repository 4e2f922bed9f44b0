// The call `dial`: a TCP connection to a `port` on the workspace's own loopback, as data both ways.
#pragma once

#include "agent/agent.h"

namespace sandlot::agent {

Call DialCall(Agent& agent, const Json& request, Stream& stream);

}  // namespace sandlot::agent
