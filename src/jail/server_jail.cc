#include "jail/server_jail.h"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "channel/job.h"
#include "channel/spawn.h"
#include "jail/identity.h"
#include "jail/mounts.h"
#include "jail/report.h"

namespace sandlot {
namespace {

// What it takes to make a sandbox; they count only inside the user namespace.
constexpr std::uint32_t kServerCapabilities = CAP_TO_MASK(CAP_SYS_ADMIN) |
                                              CAP_TO_MASK(CAP_NET_ADMIN) | CAP_TO_MASK(CAP_SETUID) |
                                              CAP_TO_MASK(CAP_SETGID);

// With basic isolation they count on the host: to start a run as its user, end it and clear up.
constexpr std::uint32_t kBasicCapabilities =
    CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_KILL) | CAP_TO_MASK(CAP_CHOWN) |
    CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);

struct ServerEnds {
  int control;
  int console;
};

[[noreturn]] void ExecServer(const Program& program, ServerEnds ends, int proc) {
  ResetSignalHandlers();
  static_assert(kControlFd == 3 && kProcFd == 4);
  const int null = ::open("/dev/null", O_RDWR);
  if (RenumberDescriptors({null, ends.console, ends.console, ends.control, proc})) {
    ::execve(program.arguments.front().c_str(), ExecArray(program.arguments).data(),
             ExecArray(program.environment).data());
  }
  std::perror(program.arguments.front().c_str());
  ::_exit(1);
}

// Runs as the keeper. Returns a pidfd of the server.
Result<Descriptors> ConfineAndFork(const Jail& jail, const Program& program, ServerEnds ends,
                                   const UniqueFd& code_folders) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return SystemError("tie a jail to the launcher");
  ::prctl(PR_SET_NAME, "sandlot-keeper");
  if (::setsid() < 0) return SystemError("leave the terminal");
  TRY(NameHost());
  ::umask(022);
  TRY(EnterImage(*jail.spec, jail.run_filter, code_folders));
  const UniqueFd proc = TRY(Open("/proc", O_RDONLY));
  // Libraries such as OpenSSL notice a fork by a change of pid, so the server must not have one
  // that is likely in a sandbox. This setting belongs to our own pid namespace.
  TRY(WriteFile("/proc/sys/kernel/ns_last_pid", "32000"));
  TRY(LimitResources());
  TRY(LimitCapabilities(kServerCapabilities));
  TRY(ApplyFilter(jail.server_filter));

  const pid_t server = ::fork();
  if (server < 0) return SystemError("fork a server");
  if (server == 0) ExecServer(program, ends, proc.get());
  UniqueFd process = OpenPidfd(server);
  if (!process) return SystemError("open a pidfd");
  return OneDescriptor(std::move(process));
}

// Returns in the keeper, which becomes a sibling of the caller; the caller exits.
// It gives the mount of the code folders, if there are any.
Result<UniqueFd> ForkKeeper(const Jail& jail) {
  UniqueFd code_folders;
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // Or the helper's status would be lost.
  if (const std::string& directory = jail.spec->code_folders; !directory.empty()) {
    Result<UniqueFd> mount = DetachedMountOf(directory, jail.user_namespace.get());
    // Only the jobs that have one need fail.
    if (mount) {
      code_folders = *std::move(mount);
    } else {
      Log(LogLevel::kWarning, "no_code_folders").With("cause", ToUtf8(mount.error().message));
    }
  }
  TRY(jail.cgroups->JoinServers());
  // If the host runs out of memory, guests should go first.
  TRY(WriteFile("/proc/self/oom_score_adj", "1000"));
  const std::string& image = jail.spec->image_root;
  if (::chdir(image.c_str()) != 0) return SystemError("enter", image);
  TRY(EnterUserNamespace(jail.user_namespace.get()));
  const long keeper = ::syscall(SYS_clone, kJailNamespaces | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
  if (keeper < 0) return SystemError("make the namespaces of a jail");
  if (keeper > 0) ::_exit(0);
  return code_folders;
}

[[noreturn]] void Keep(const Jail& jail, const Program& program, ServerEnds ends, int parent) {
  const Result<UniqueFd> forked = ForkKeeper(jail);
  // A parent that cannot hear this may have died before we were tied to it.
  if (!SendReport(parent, forked ? ConfineAndFork(jail, program, ends, *forked)
                                 : Fail(forked.error().message))) {
    ::_exit(1);
  }
  ::close_range(0, ~0U, 0);
  // With SIGCHLD ignored, this returns only when no child is left.
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  while (::wait(nullptr) >= 0 || errno == EINTR) {
  }
  ::_exit(0);
}

// Gives the directory /proc, which is then out of reach by any path.
Result<UniqueFd> EnterBasicJail(const Jail& jail) {
  const JailSpec& spec = *jail.spec;
  UniqueFd proc = TRY(Open("/proc", O_RDONLY));
  if (::chroot(spec.image_root.c_str()) != 0 || ::chdir(kWorkDirectory) != 0)
    return SystemError("enter", spec.image_root);
  const gid_t group = spec.first_host_id + kFirstGuestId;
  if (::setgroups(0, nullptr) != 0 || ::setresgid(group, group, group) != 0)
    return SystemError("take the group", std::to_string(group));
  // It counts by user, and does not hold for root.
  const rlimit processes{spec.slot_limits.processes, spec.slot_limits.processes};
  if (::setrlimit(RLIMIT_NPROC, &processes) != 0) return SystemError("limit processes");
  if (::setsid() < 0) return SystemError("leave the terminal");
  ::umask(022);
  TRY(LimitResources());
  TRY(LimitCapabilities(kBasicCapabilities));
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return SystemError("tie a jail to the launcher");
  TRY(ApplyFilter(jail.server_filter));
  return proc;
}

[[noreturn]] void BeBasicServer(const Jail& jail, const Program& program, ServerEnds ends,
                                int parent) {
  const Result<UniqueFd> proc = EnterBasicJail(jail);
  if (!proc) SendReport(parent, Fail(proc.error().message));
  if (proc && SendReport(parent, OneDescriptor(OpenPidfd(::getpid()))))
    ExecServer(program, ends, proc->get());
  ::_exit(1);
}

}  // namespace

Result<Jail> Jail::Prepare(const JailSpec& spec) {
  Jail jail{.spec = &spec};
  if (spec.is_basic) {
    jail.server_filter = TRY(CompileBasicServerFilter());
    return jail;
  }
  TRY(UncoverKernelFileSystems());
  jail.user_namespace = TRY(MakeUserNamespace(spec.first_host_id));
  jail.cgroups = TRY(CgroupTree::Create(spec.total_memory));
  jail.server_filter = TRY(CompileServerFilter());
  jail.run_filter = TRY(CompileRunFilter());
  return jail;
}

Result<JailedServer> StartJailedServer(const Jail& jail, const Program& program) {
  SocketPair control = MakeMessageSockets();
  SocketPair status = MakeMessageSockets();
  // A pipe, as in its sandboxes, since interpreters remember what kind of file they print to.
  std::array console_ends{-1, -1};
  if (!control.ours || !status.ours || ::pipe2(console_ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return SystemError("open a server's descriptors");
  }
  UniqueFd console(console_ends[0]);
  const UniqueFd their_console(console_ends[1]);
  const pid_t pid = ::fork();
  if (pid < 0) return SystemError("fork");
  if (pid == 0) {
    status.ours = {};
    (jail.spec->is_basic ? BeBasicServer : Keep)(
        jail, program, {.control = control.theirs.get(), .console = their_console.get()},
        status.theirs.get());
  }
  status.theirs = {};
  Descriptors process = TRY(ReceiveReport(status.ours.get(), "a jail's keeper"));
  return JailedServer{.control = std::move(control.ours),
                      .console = std::move(console),
                      .process = std::move(process.front())};
}

}  // namespace sandlot
