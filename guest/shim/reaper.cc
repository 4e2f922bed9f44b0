#include "shim/reaper.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "channel/job.h"
#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

struct alignas(16) Stack {
  std::array<char, 16384> bytes;
};

Stack reaper_stack;
Stack launch_stack;
ucontext_t caller;
ucontext_t reaper;

int ResumeCaller(void* /*unused*/) { return ::setcontext(&caller); }

// Thread-local storage is shared with the child too, so after the clone this makes only raw calls.
[[noreturn]] void Reap() {
  // libc caches its thread id at this address, and must find the child's there.
  pid_t* cached_id = nullptr;
  Require(::prctl(PR_GET_TID_ADDRESS, &cached_id) == 0, "find the cached thread id");
  const pid_t child = ::clone(ResumeCaller, launch_stack.bytes.end(),
                              CLONE_VM | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD,
                              nullptr, nullptr, nullptr, cached_id);
  Require(child > 0, "start the worker");
  ::syscall(SYS_close_range, 0, kResultFd - 1, 0);
  ::syscall(SYS_close_range, kResultFd + 1, ~0U, 0);

  int status = 0;
  rusage usage{};
  while (::syscall(SYS_wait4, -1, &status, __WALL, &usage) != child) {
  }
  const Frame exit{.wait_status = status, .size = static_cast<std::uint64_t>(usage.ru_maxrss)};
  ::syscall(SYS_write, kResultFd, &exit, sizeof exit);
  ::_exit(0);
}

}  // namespace

void ContinueUnderReaper() {
  void* robust_mutexes = nullptr;
  std::size_t size = 0;
  ::syscall(SYS_get_robust_list, 0, &robust_mutexes, &size);

  ::getcontext(&reaper);
  reaper.uc_stack = {.ss_sp = &reaper_stack, .ss_flags = 0, .ss_size = sizeof reaper_stack};
  ::sigfillset(&reaper.uc_sigmask);  // The interpreter's handlers must never run there.
  ::makecontext(&reaper, Reap, 0);
  ::swapcontext(&caller, &reaper);

  ::syscall(SYS_set_robust_list, robust_mutexes, size);
}

}  // namespace sandlot::shim
