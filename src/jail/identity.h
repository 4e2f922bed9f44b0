// Who our processes are on the host. Guests live in one user namespace whose 65,536 ids map to
// host ids that own nothing. The daemon's user owns that namespace, and so may kill its processes.
//
// Started as root, we take the ids from `first_host_id` on, and the next one for the daemon.
// Started as anyone else, we take that user's subordinate ids and the daemon stays who it is.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

inline constexpr std::uint32_t kGuestIdCount = 65536;

// Forks, so the caller must have one thread.
Result<UniqueFd> MakeUserNamespace(std::uint32_t first_host_id);

// A workspace's namespace belongs to its own root, so that what the kernel counts by user (inotify
// instances, pipe buffers, pending signals) is counted apart. For an ordinary user that root is the
// user, since nobody else could change the image's files.
Result<UniqueFd> MakeWorkspaceUserNamespace(std::uint32_t first_host_id);

// Makes the caller root of that namespace, with no other groups.
Result<> EnterUserNamespace(int user_namespace);

// An ordinary user reaches the files of its subordinate ids only from within such a namespace.
Result<> ReachAllFiles();

// Who the daemon will be after the call below.
uid_t DaemonUser(std::uint32_t first_host_id);

// For the daemon, once it has its socket and before it reads any request or starts a thread.
Result<> DropDaemonPrivileges(std::uint32_t first_host_id);

}  // namespace sandlot
