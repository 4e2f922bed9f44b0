#include "jail/syscall_policy.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::array kOrdinaryCalls{
    // Files and directories
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl "
    "fdatasync flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 ioctl "
    "lchown link linkat lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 "
    "pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink "
    "readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink "
    "symlinkat sync_file_range tee truncate umask unlink unlinkat utime utimensat utimes write "
    "writev",
    // Extended attributes, which copying a file reads and writes
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr",
    // Memory
    "brk get_mempolicy madvise membarrier mlock mlock2 mlockall mmap mprotect mremap "
    "msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect",
    // Processes and threads; `clone` has a rule of its own
    "arch_prctl execve execveat exit exit_group fork futex futex_waitv get_robust_list getcpu "
    "getpgid getpgrp getpid getppid getpriority getrlimit getrusage getsid gettid pidfd_open prctl "
    "prlimit64 restart_syscall rseq sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setparam sched_setscheduler sched_yield set_robust_list "
    "set_tid_address setpgid setpriority setrlimit setsid vfork wait4 waitid",
    // Identity; without capabilities, the setters can change nothing
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid "
    "setgid setgroups setregid setresgid setresuid setreuid setuid",
    // Signals
    "kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
    "rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 "
    "tgkill tkill",
    // Time and waiting
    "alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl "
    "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 getitimer gettimeofday inotify_add_watch "
    "inotify_init inotify_init1 inotify_rm_watch nanosleep poll ppoll pselect6 select setitimer "
    "time timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create "
    "timerfd_gettime timerfd_settime times",
    // Sockets that it has
    "getpeername getsockname getsockopt recvfrom recvmmsg recvmsg sendmmsg sendmsg sendto "
    "setsockopt shutdown",
    // Facts about the machine
    "getrandom sysinfo uname",
};

// These are safe only within namespaces and cgroups.
constexpr std::array kNamespacedCalls{
    // Sockets; making one has rules of its own
    "accept accept4 bind connect listen",
    // System V and POSIX IPC, and memory that no process need have mapped
    "memfd_create mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl "
    "msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget",
};

constexpr std::string_view kSelfConfiningCalls =
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp";

// The newer mount calls and clone3, whose flags a filter cannot see, are on no list.
constexpr std::string_view kSetUpCalls = "mount setns";

// Any other, such as SCTP or MPTCP, is more of the kernel, which would even load it on request.
constexpr std::array<std::pair<int, int>, 6> kEverydayProtocols{{{SOCK_STREAM, 0},
                                                                 {SOCK_STREAM, IPPROTO_TCP},
                                                                 {SOCK_DGRAM, 0},
                                                                 {SOCK_DGRAM, IPPROTO_UDP},
                                                                 {SOCK_DGRAM, IPPROTO_ICMP},
                                                                 {SOCK_DGRAM, IPPROTO_ICMPV6}}};

constexpr std::array kNamespaceFlags{CLONE_NEWNS,  CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                     CLONE_NEWPID, CLONE_NEWNET,    CLONE_NEWUSER};

scmp_arg_cmp ArgumentIs(unsigned index, scmp_datum_t value) {
  return {.arg = index, .op = SCMP_CMP_EQ, .datum_a = value};
}

// For a denial, which must hold whatever is in the upper half that the kernel ignores.
scmp_arg_cmp IntIs(unsigned index, scmp_datum_t value) {
  return {.arg = index, .op = SCMP_CMP_MASKED_EQ, .datum_a = UINT32_MAX, .datum_b = value};
}

scmp_arg_cmp FlagsAre(scmp_datum_t mask, scmp_datum_t value) {
  return {.arg = 0, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

scmp_arg_cmp SocketTypeIs(scmp_datum_t type) {
  constexpr scmp_datum_t kWithoutFlags = 0xf;
  return {.arg = 1, .op = SCMP_CMP_MASKED_EQ, .datum_a = kWithoutFlags, .datum_b = type};
}

scmp_arg_cmp HasNoNamespaceFlag() {
  scmp_datum_t namespaces = 0;
  for (const int flag : kNamespaceFlags) namespaces |= flag;
  return FlagsAre(namespaces, 0);
}

class FilterBuilder {
 public:
  explicit FilterBuilder(std::uint32_t otherwise)
      : context_(::seccomp_init(otherwise), ::seccomp_release) {
    // Calls of another architecture, such as i386 on x86-64, have other numbers.
    Note(::seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  }

  FilterBuilder& Add(std::uint32_t action, std::string_view names,
                     std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const std::string_view name : Split(names, ' ')) {
      const int number = ::seccomp_syscall_resolve_name(std::string(name).c_str());
      if (number < 0) continue;  // Not on this architecture, or newer than this libseccomp.
      Note(::seccomp_rule_add_array(context_.get(), action, number, conditions.size(),
                                    conditions.begin()));
    }
    return *this;
  }

  FilterBuilder& DenyNamespaces() {
    Add(SCMP_ACT_ERRNO(EPERM), kSetUpCalls).Add(SCMP_ACT_ERRNO(EPERM), "unshare");
    for (const int flag : kNamespaceFlags) {
      Add(SCMP_ACT_ERRNO(EPERM), "clone", {FlagsAre(flag, flag)});
    }
    return *this;
  }

  Result<SyscallFilter> Compile() {
    const UniqueFd file(::memfd_create("filter", MFD_CLOEXEC));
    Note(::seccomp_export_bpf(context_.get(), file.get()));
    errno = failure_;
    if (failure_ != 0) return SystemError("compile a seccomp filter");
    ::lseek(file.get(), 0, SEEK_SET);
    return SyscallFilter{TRY(ReadAll(file.get(), "a seccomp filter"))};
  }

 private:
  void Note(int status) {
    if (failure_ == 0) failure_ = -status;
  }

  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_;
  int failure_ = 0;
};

FilterBuilder OrdinaryCalls() {
  FilterBuilder filter(SCMP_ACT_ERRNO(ENOSYS));
  for (const char* group : kOrdinaryCalls) filter.Add(SCMP_ACT_ALLOW, group);
  for (const char* group : kNamespacedCalls) filter.Add(SCMP_ACT_ALLOW, group);
  filter.Add(SCMP_ACT_ALLOW, "socket socketpair", {ArgumentIs(0, AF_UNIX)});
  for (const int family : {AF_INET, AF_INET6}) {
    for (const auto& [type, protocol] : kEverydayProtocols) {
      filter.Add(SCMP_ACT_ALLOW, "socket",
                 {ArgumentIs(0, family), SocketTypeIs(type), ArgumentIs(2, protocol)});
    }
  }
  // How libc lists network interfaces.
  filter.Add(SCMP_ACT_ALLOW, "socket", {ArgumentIs(0, AF_NETLINK), ArgumentIs(2, NETLINK_ROUTE)});
  // With any other error, useradd gives up.
  filter.Add(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket",
             {ArgumentIs(0, AF_NETLINK), ArgumentIs(2, NETLINK_AUDIT)});
  return filter;
}

}  // namespace

Result<SyscallFilter> CompileServerFilter() {
  return OrdinaryCalls()
      .Add(SCMP_ACT_ALLOW, kSetUpCalls)
      .Add(SCMP_ACT_ALLOW, "clone unshare", {FlagsAre(CLONE_NEWUSER, 0)})
      .Compile();
}

Result<SyscallFilter> CompileWorkspaceFilter() {
  return OrdinaryCalls()
      .Add(SCMP_ACT_ALLOW, "clone", {HasNoNamespaceFlag()})
      .Add(SCMP_ACT_ALLOW, "sync syncfs")
      .DenyNamespaces()
      .Compile();
}

Result<SyscallFilter> CompileBasicServerFilter() {
  FilterBuilder filter(SCMP_ACT_ERRNO(ENOSYS));
  for (const char* group : kOrdinaryCalls) filter.Add(SCMP_ACT_ALLOW, group);
  for (const int family : {AF_INET, AF_INET6})
    filter.Add(SCMP_ACT_ALLOW, "socket", {ArgumentIs(0, family), SocketTypeIs(SOCK_STREAM)});
  // One for datagrams could be aimed at any name.
  for (const int type : {SOCK_STREAM, SOCK_SEQPACKET})
    filter.Add(SCMP_ACT_ALLOW, "socketpair", {ArgumentIs(0, AF_UNIX), SocketTypeIs(type)});
  return filter.Add(SCMP_ACT_ALLOW, kSelfConfiningCalls)
      .Add(SCMP_ACT_ALLOW, "clone", {HasNoNamespaceFlag()})
      .Add(SCMP_ACT_ERRNO(EACCES), "bind listen")
      .Add(SCMP_ACT_ERRNO(0), "connect")
      .Compile();
}

// An error of the filter above comes before a notice. With the error 0, a call seems to work.
Result<SyscallFilter> CompileBasicRunFilter() {
  return FilterBuilder(SCMP_ACT_ALLOW)
      .Add(SCMP_ACT_NOTIFY, "socket")
      .Add(SCMP_ACT_ERRNO(0), "setsockopt", {ArgumentIs(1, IPPROTO_TCP)})
      .Add(SCMP_ACT_ERRNO(0), "setpgid setsid")
      .Add(SCMP_ACT_ERRNO(ENOSYS), kSelfConfiningCalls)
      .Compile();
}

Result<SyscallFilter> CompileRunFilter() {
  // A flow label outlives its socket without any traffic, and so would reach the slot's next run.
  constexpr int kManageFlowLabel = 32;  // IPV6_FLOWLABEL_MGR, which libc does not define.
  return FilterBuilder(SCMP_ACT_ALLOW)
      .DenyNamespaces()
      .Add(SCMP_ACT_ERRNO(EPERM), "setsockopt",
           {IntIs(1, IPPROTO_IPV6), IntIs(2, kManageFlowLabel)})
      .Compile();
}

Result<SyscallFilter> CompileDaemonFilter() {
  return FilterBuilder(SCMP_ACT_ALLOW)
      .DenyNamespaces()
      .Add(SCMP_ACT_ERRNO(ENOSYS), "clone3")
      .Add(SCMP_ACT_ERRNO(EPERM),
#ifndef __SANITIZE_ADDRESS__  // LeakSanitizer stops the threads with it.
           "ptrace "
#endif
           "execve execveat process_vm_readv process_vm_writev pidfd_getfd bpf "
           "io_uring_setup keyctl add_key request_key perf_event_open userfaultfd")
      .Compile();
}

Result<SyscallFilter> CompileWalkerFilter() {
  return FilterBuilder(SCMP_ACT_ERRNO(ENOSYS))
      .Add(SCMP_ACT_ALLOW,
           "brk clock_gettime close exit_group fadvise64 fchmodat fchmodat2 fchownat fgetxattr "
           "flistxattr fsetxattr fstat ftruncate futex getdents64 getegid geteuid linkat lseek "
           "madvise mkdirat mknodat mmap mprotect mremap munmap newfstatat openat pread64 pwrite64 "
           "read readlinkat restart_syscall rt_sigprocmask statx symlinkat sync_file_range umask "
           "utimensat write")
#ifdef __SANITIZE_ADDRESS__  // The sanitizers look for their stack, and probe memory with a pipe.
      .Add(SCMP_ACT_ALLOW, "sigaltstack pipe pipe2")
#endif
      .Add(SCMP_ACT_ALLOW, "fcntl", {ArgumentIs(1, F_GETFL)})
      .Add(SCMP_ACT_ALLOW, "fcntl", {ArgumentIs(1, F_SETFD)})
      .Compile();
}

}  // namespace sandlot
