// Sandlot's own runs, which ask the image about itself. They are in no queue and no history.
#pragma once

#include <memory>

#include "run/invocation.h"

namespace sandlot {

// Uses what a fork is likeliest to break (timers, threads, child processes, randomness) in two
// runs, and returns the interpreter's version. Call from outside the event loop.
Result<std::string> SelfCheck(EventLoop& loop, RunBackend& backend, Language language);

// Gives {"runtimes": [{"language", "version", "packages"}], "system_packages"}.
std::unique_ptr<Operation> ListRuntimes(const RunContext& context,
                                        std::move_only_function<void(Result<Json>)> done);

}  // namespace sandlot
