// A compiled seccomp filter. What ours allow is in jail/syscall_policy.h.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct SyscallFilter {
  std::string bpf;
};

// Also sets no_new_privs.
Result<> ApplyFilter(const SyscallFilter& filter);

}  // namespace sandlot
