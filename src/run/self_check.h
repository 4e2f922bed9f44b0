// Finds out whether a language really works on this back end, by running it.
#pragma once

#include "run/run_service.h"

namespace sandlot {

// Uses what a fork is likeliest to break (timers, threads, child processes, randomness) in two
// runs, and returns the interpreter's version. Call from outside the event loop.
Result<std::string> SelfCheck(RunService& service, Language language);

}  // namespace sandlot
