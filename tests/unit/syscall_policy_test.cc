// The filters of sandboxes are tested from inside them. No test's code can run in the daemon.

#include "jail/syscall_policy.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandlot {
namespace {

// With null arguments, a call that reaches the kernel does nothing.
int ErrorOfCall(long number, const SyscallFilter* filter) {
  const pid_t child = ::fork();
  if (child == 0) {
    if (filter != nullptr && !ApplyFilter(*filter)) ::_exit(-1);
    ::_exit(::syscall(number, 0L, 0L, 0L, 0L, 0L) < 0 ? errno : 0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(DaemonFilter, StartsNoProgramAndEntersNoNamespace) {
  const SyscallFilter filter = CompileDaemonFilter().value();
  for (const long call : {SYS_execve, SYS_execveat, SYS_setns, SYS_unshare, SYS_mount}) {
    EXPECT_EQ(ErrorOfCall(call, &filter), EPERM) << call;
    EXPECT_NE(ErrorOfCall(call, nullptr), EPERM) << call;
  }
  EXPECT_EQ(ErrorOfCall(SYS_clone3, &filter), ENOSYS);
  EXPECT_EQ(ErrorOfCall(SYS_getpid, &filter), 0);
}

}  // namespace
}  // namespace sandlot
