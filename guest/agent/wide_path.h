// The paths of a call with `anywhere`, which reach all that a command can.
#pragma once

#include "agent/agent.h"

namespace sandlot::agent {

// Absolute, with no "." or ".." and no final slash; a relative one starts at the volume. A leading
// "~", $NAME and ${NAME} are replaced if `variables` has them, and are otherwise part of the name.
std::string WidePath(std::string_view given, const Variables& variables);

}  // namespace sandlot::agent
