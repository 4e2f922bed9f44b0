// The seccomp filters. Each answers a forbidden call with an error code and never kills, so that
// libraries which probe for a feature fall back as they would on an older kernel.
#pragma once

#include "base/syscall_filter.h"

namespace sandlot {

// An allowlist: what ordinary programs use, and the few calls that make a sandbox.
Result<SyscallFilter> CompileServerFilter();

// Stacked on that in each sandbox, to take those few away.
Result<SyscallFilter> CompileRunFilter();

// The same two for basic isolation, where a sandbox shares the host's network and IPC. It is also
// kept in one process group, by which it is ended.
Result<SyscallFilter> CompileBasicServerFilter();
Result<SyscallFilter> CompileBasicRunFilter();

// The first two in one, and the calls that flush a disk, which a run does not have.
Result<SyscallFilter> CompileWorkspaceFilter();

// For the process that parses HTTP, which never starts a program or touches a namespace.
Result<SyscallFilter> CompileDaemonFilter();

// For a process that packs or unpacks a guest's files, and does nothing else.
Result<SyscallFilter> CompileWalkerFilter();

}  // namespace sandlot
