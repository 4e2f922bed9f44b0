// What the daemon and a fork server say to each other. Both are built from one source tree and
// ship in one binary, so messages are plain structs. No user's code or data ever passes here.
#pragma once

#include <cstdint>

#include "base/message_socket.h"

namespace sandlot {

// In a fork server. A sandbox has its own two pipes at these numbers.
inline constexpr int kControlFd = 3;
inline constexpr int kProcFd = 4;  // The directory /proc.

// Each sandbox sees at most one of the folders in this.
inline constexpr const char* kCodeFoldersDirectory = "/sandbox/folders";

inline constexpr const char* kGuestFilesDirectory = "/opt/sandlot";
inline constexpr const char* kRunFilterPath = "/opt/sandlot/run-filter.bpf";

// Slot N runs as kFirstGuestId + N. All share the group kFirstGuestId. With basic isolation both
// are offset by the first host id.
inline constexpr std::uint32_t kFirstGuestId = 10001;

inline constexpr std::uint32_t kMostSlots = 50'000;
inline constexpr unsigned kRunOpenFiles = 4096;
inline constexpr std::uint64_t kDiskBytesPerInode = 4096;

// Sent once on the control socket, when preloading is over.
struct ServerReady {
  std::uint8_t unused = 0;
};

// Attached: the socket for the reply, the slot's cgroup directories, then its network namespace
// if it has one. With basic isolation: that socket, and the slot's Ledger.
struct SpawnRequest {
  std::uint64_t disk_bytes = 0;
  std::uint32_t slot = 0;
  std::uint16_t cgroup_count = 0;
  bool cgroup_v1 = false;
  bool rehearse = false;  // Nobody is waiting, so there is time to touch the pages a job needs.
  bool is_basic = false;
  FixedText<64> code_folder;  // Empty for none.
};

// Stands in for cgroups. It is the content of a file that the daemon shares with a sandbox's
// warden, and that the guest does not have.
struct Ledger {
  struct Entries {
    std::uint64_t cpu_microseconds = 0;
    std::uint64_t memory_bytes = 0;
    bool was_over_memory = false;
    bool was_over_disk = false;
  };

  std::uint64_t most_memory_bytes = 0;  // The daemon's part.
  Entries entries;
};

// Sent before the sandbox reads its job, and so before it can be hostile.
struct SpawnReply {
  // What is attached, in order; the last only if it is new. The way out is an unbound socket in the
  // network namespace or, with basic isolation, what hears of each call to `socket`.
  enum Attachment : std::uint8_t { kInit, kJob, kResult, kStdout, kStderr, kWayOut, kNetwork };

  std::int32_t error_number = 0;
  FixedText<60> failed_step;  // Empty on success.
};

}  // namespace sandlot
