// The startup script. What it has done is remembered in the root layer, and so is forgotten
// together with whatever it installed there.
#pragma once

#include "agent/commands.h"

namespace sandlot::agent {

// Answers as a command does, or with {"skipped": true}.
Call RunStartupScript(Agent& agent, Commands& commands, const Json& request, Stream& stream);

}  // namespace sandlot::agent
