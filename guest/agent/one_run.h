// The agent as PID 1 of a run's container; see channel/container.h.
#pragma once

namespace sandlot::agent {

[[noreturn]] void ServeOneRun();

}  // namespace sandlot::agent
