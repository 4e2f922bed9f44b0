// Where an engine makes the sandbox, the agent comes with the image and is started with one of the
// arguments below. Its channel is its stdin and stdout, and it ends when that does.
//
// For a workspace it serves the calls of agent.h. For a run the daemon opens these:
//
//   stdout, stderr   send the worker's output as data. They come first
//   run      starts the worker, with `arguments` and `environment`, and sends a note. Takes the job
//            pipe's bytes and sends the result pipe's (channel/job.h). From the job's first byte it
//            sends notes of its usage; a note to it kills every process. The result is the last
//            usage, with `wait_status`
//   ping     finishes at once
//   accept   sends a note when a guest has connected to `port`, then bridges that connection.
//            A note to it resets the connection
//
// Usage is {"cpu_ms", "memory_bytes", "memory_kills", "refused_processes"}.
#pragma once

#include <string_view>

#include "base/units.h"

namespace sandlot {

inline constexpr std::string_view kRunArgument = "--run";
inline constexpr std::string_view kWorkspaceArgument = "--workspace";

// For an engine that logs what PID 1 writes. PID 1 then only waits for one agent to be started
// beside it, and ends with that.
inline constexpr std::string_view kInitArgument = "--init";

// Makes kVolumeFolder in the volume, which is mounted at the next argument and is root's.
inline constexpr std::string_view kLayOutArgument = "--lay-out";
inline constexpr const char* kVolumeFolder = "workspace";

// In a provider's sandbox, where stdin and stdout lead nowhere. The agent prints "PORT SECRET" and
// goes into the background. Its channel is the binary messages of the first WebSocket on that port
// that has the secret in this header. It sends an empty one at each heartbeat, which must be
// answered with another; either side leaves after that much silence, and all commands then end.
inline constexpr std::string_view kHostedArgument = "--hosted";
inline constexpr std::string_view kChannelSecretHeader = "x-sandlot-channel";
inline constexpr Seconds kHeartbeat{10};
inline constexpr Seconds kLongestChannelSilence{60};

// Of the proxy's port there. The provider may have a proxy of its own on the usual one.
inline constexpr const char* kHostedProxyAddress = "127.0.0.2";

inline constexpr const char* kAgentPath = "/opt/sandlot/agent";
inline constexpr const char* kServerFilterPath = "/opt/sandlot/server-filter.bpf";
inline constexpr const char* kWorkspaceFilterPath = "/opt/sandlot/workspace-filter.bpf";

// In an image for runs, /tmp may be a link to this.
inline constexpr const char* kRunsTmpPath = "/sandbox/tmp";

}  // namespace sandlot
