#include "base/syscall_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

namespace sandlot {

Result<> ApplyFilter(const SyscallFilter& filter) {
  const sock_fprog program{
      .len = static_cast<unsigned short>(filter.bpf.size() / sizeof(sock_filter)),
      .filter = reinterpret_cast<sock_filter*>(const_cast<char*>(filter.bpf.data()))};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return SystemError("set no_new_privs");
  if (::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    return SystemError("apply a seccomp filter");
  }
  return {};
}

}  // namespace sandlot
