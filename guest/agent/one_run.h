// The agent as PID 1 of a run's container; see channel/container_run.h.
#pragma once

namespace sandlot::agent {

[[noreturn]] void ServeOneRun();

}  // namespace sandlot::agent
