// What the daemon and a fork server say to each other. Both are built from one source tree and
// ship in one binary, so messages are plain structs. No user's code or data ever passes here.
#pragma once

#include <cstdint>

#include "base/message_socket.h"

namespace sandlot {

// In a fork server. Descriptor 4 is held open too, so that a sandbox can use both numbers.
inline constexpr int kControlFd = 3;

inline constexpr const char* kGuestFilesDirectory = "/opt/sandlot";
inline constexpr const char* kRunFilterPath = "/opt/sandlot/run-filter.bpf";

// Slot N runs as kFirstGuestId + N. All share the group kFirstGuestId.
inline constexpr std::uint32_t kFirstGuestId = 10001;

inline constexpr unsigned kRunOpenFiles = 4096;
inline constexpr std::uint64_t kDiskBytesPerInode = 4096;

// Sent once on the control socket, when preloading is over.
struct ServerReady {
  std::uint8_t unused = 0;
};

// Attached: the socket for the reply, the slot's cgroup directories, then its network namespace
// if it has one.
struct SpawnRequest {
  std::uint64_t disk_bytes = 0;
  std::uint32_t uid = 0;
  std::uint16_t cgroup_count = 0;
  bool cgroup_v1 = false;
  bool rehearse = false;  // Nobody is waiting, so there is time to touch the pages a job needs.
};

// Sent before the sandbox reads its job, and so before it can be hostile.
struct SpawnReply {
  // What is attached, in order. The last two come only with a new network namespace.
  enum Attachment : std::uint8_t { kInit, kJob, kResult, kStdout, kStderr, kNetwork, kProxySocket };

  std::int32_t error_number = 0;
  FixedText<60> failed_step;  // Empty on success.
};

}  // namespace sandlot
