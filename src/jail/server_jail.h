// Starts a fork server in a jail of its own. Its PID 1 is a keeper that outlives the server for as
// long as any of its sandboxes runs, so a server's death costs no run. The keeper is a child of
// the caller and dies with it. With basic isolation there is no keeper, and the jail is a chroot.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "base/unique_fd.h"
#include "jail/cgroup_tree.h"
#include "jail/confine.h"
#include "jail/spec.h"
#include "jail/syscall_policy.h"

namespace sandlot {

// What all jails share.
struct Jail {
  static Result<Jail> Prepare(const JailSpec& spec);

  const JailSpec* spec = nullptr;
  std::unique_ptr<CgroupTree> cgroups;
  UniqueFd user_namespace;
  SyscallFilter server_filter;
  SyscallFilter run_filter;
};

struct JailedServer {
  UniqueFd control;  // Its socket; see channel/spawn.h.
  UniqueFd console;  // A pipe with whatever it has printed; it never blocks either end.
  UniqueFd process;  // A pidfd.
};

// Forks, so the caller must have one thread.
Result<JailedServer> StartJailedServer(const Jail& jail, const Program& program);

}  // namespace sandlot
