// Where an engine makes the sandbox, the agent is PID 1 of a container that serves one run. Its
// channel is its stdin and stdout, and it ends when that does. The daemon opens these calls:
//
//   stdout, stderr   send the worker's output as data. They come first
//   run      starts the worker, with `arguments` and `environment`, and sends a note. Takes the job
//            pipe's bytes and sends the result pipe's (channel/job.h). From the job's first byte it
//            sends notes of its usage; a note to it kills every process. The result is the last
//            usage, with `wait_status`
//   accept   sends a note when the worker has connected to `port`, then bridges that connection.
//            A note to it resets the connection
//
// Usage is {"cpu_ms", "memory_bytes", "memory_kills", "refused_processes"}.
#pragma once

#include <string_view>

namespace sandlot {

inline constexpr std::string_view kRunArgument = "--run";
inline constexpr const char* kAgentPath = "/opt/sandlot/agent";
inline constexpr const char* kServerFilterPath = "/opt/sandlot/server-filter.bpf";

}  // namespace sandlot
