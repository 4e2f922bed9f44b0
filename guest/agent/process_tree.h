// Signals for all the descendants of a process, but not for that process.
#pragma once

#include <sys/types.h>

namespace sandlot::agent {

void SignalDescendants(pid_t ancestor, int signal);

// Stops them all first, so that a fork bomb cannot refill the places that its victims leave.
void KillDescendants(pid_t ancestor);

}  // namespace sandlot::agent
