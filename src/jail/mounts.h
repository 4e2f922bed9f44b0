// The file systems that the launcher and its jails see.
#pragma once

#include "base/result.h"
#include "base/unique_fd.h"
#include "jail/spec.h"
#include "jail/syscall_policy.h"

namespace sandlot {

// Containers cover parts of /proc, which stops a user namespace from mounting its own, and mount
// cgroups read-only. For root, this mends both in a mount namespace of the caller's own.
Result<> UncoverKernelFileSystems();

// That image's /etc/passwd, with an entry for each slot's uid, since libraries look up their user.
Result<std::string> UsersWithSlots(const std::string& root, std::uint32_t max_slots,
                                   std::uint32_t id_offset = 0);

// A mount of that directory which is attached nowhere, and which root of that user namespace may
// attach without being able to reach its path. Forks, so the caller must have one thread.
Result<UniqueFd> DetachedMountOf(const std::string& directory, int user_namespace);

// Makes the current directory, the image, the read-only root of the caller's mount namespace, with
// nothing of the host left in reach. The caller must be PID 1 and root of a user namespace.
// `code_folders` is from the function above, or empty.
Result<> EnterImage(const JailSpec& spec, const SyscallFilter& run_filter,
                    const UniqueFd& code_folders);

// The same for an installer, which may write to all of it.
Result<> EnterWritableRoot();

// The same for a workspace. The current directory has the mounts `image` and `disk`; the disk has,
// or gets, the root layer that goes over the image and the volume that goes on /workspace.
// Without `has_image` the root is empty, so nothing that the workspace did to its own matters.
Result<> EnterWorkspaceRoot(MiB memory, bool has_image);

// The sizes of a workspace's /dev/shm and /run, on every back end. Together they are well below its
// memory, so that a command can still run to empty them.
constexpr MiB SizeOfDevShm(MiB memory) { return {memory.count / 2}; }
constexpr MiB SizeOfRun(MiB memory) { return {memory.count / 8}; }

}  // namespace sandlot
