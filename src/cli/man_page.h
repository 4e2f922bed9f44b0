// sandlot(1).
#pragma once

#include "cli/command_spec.h"

namespace sandlot {

// In roff, with the man macros.
std::string ManPage(const Command& root);

}  // namespace sandlot
