// The agent in a provider's sandbox; see kHostedArgument in channel/container.h.
#pragma once

#include "base/result.h"

namespace sandlot::agent {

// Returns only in a descendant, whose stdin and stdout are then the channel. The process above that
// one carries the channel, and outlives it to end all commands.
Result<> AwaitDaemon();

}  // namespace sandlot::agent
