// Sandlot's own runs, which ask the image about itself. They are in no queue and no history.
#pragma once

#include <memory>

#include "run/invocation.h"

namespace sandlot {

// Uses what a fork is likeliest to break (timers, threads, child processes, randomness) in a
// run, or in two if they may be forks. Returns the interpreter's version. Call from outside the
// loop.
Result<std::string> SelfCheck(EventLoop& loop, RunBackend& backend, Language language,
                              bool may_fork);

// Gives {"runtimes": [{"language", "version", "packages"}], "system_packages"}.
std::unique_ptr<Operation> ListRuntimes(const RunContext& context,
                                        std::move_only_function<void(Result<Json>)> done);

}  // namespace sandlot
