#include "agent/contained.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"
#include "base/syscall_filter.h"
#include "channel/agent.h"
#include "channel/container.h"

namespace sandlot::agent {
namespace {

// For a container whose daemon has died before it could start the agent.
constexpr int kInitPatienceMilliseconds = 600'000;

constexpr sockaddr_un kInitAddress{.sun_family = AF_UNIX, .sun_path = "\0sandlot-init"};

int WithInitAddress(int (*call)(int, const sockaddr*, socklen_t), const UniqueFd& socket) {
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&kInitAddress), sizeof kInitAddress);
}

Result<UniqueFd> OpenCounters(std::initializer_list<const char*> names) {
  for (const UniqueFd& cgroup : OwnCgroups()) {
    for (const char* name : names) {
      if (Result<UniqueFd> file = Open(name, O_RDONLY, cgroup.get())) return file;
    }
  }
  return Open("/dev/null", O_RDONLY);
}

}  // namespace

std::vector<UniqueFd> OwnCgroups() {
  std::vector<UniqueFd> directories;
  for (const std::string name : {"memory", "cpuacct", "pids", "."}) {
    if (Result<UniqueFd> opened = Open("/sys/fs/cgroup/" + name, O_PATH))
      directories.push_back(*std::move(opened));
  }
  return directories;
}

Result<> ApplyFilterFile(const char* path) {
  std::string bpf = TRY(ReadFile(path));
  return ApplyFilter({std::move(bpf)});
}

void IgnoreSignals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    if (signal != SIGCHLD) std::ignore = std::signal(signal, SIG_IGN);
  }
}

Result<> TakeContainer() {
  ::umask(022);
  if (::getpid() == 1) return {};
  IgnoreSignals();
  UniqueFd tie(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // PID 1 may not be listening yet.
  char granted = 0;
  if (!PollUntil([&] { return WithInitAddress(::connect, tie) == 0; }, Seconds(5)) ||
      ::read(tie.get(), &granted, 1) != 1) {
    return Fail("this container has had an agent already");
  }
  tie.Release();
  return {};
}

Result<UniqueFd> SettleInWorkspace() {
  if (std::error_code none; std::filesystem::read_symlink("/tmp", none) == kRunsTmpPath &&
                            ::unlink("/tmp") == 0 && ::mkdir("/tmp", 0) == 0) {
    ::chmod("/tmp", 01777);
  }
  const rlimit files{kWorkspaceOpenFiles, kWorkspaceOpenFiles};
  ::setrlimit(RLIMIT_NOFILE, &files);
  const int null = TRY(Open("/dev/null", O_RDWR)).Release();
  const int memory = TRY(OpenCounters({"memory.oom_control", "memory.events"})).Release();
  const int processes = TRY(OpenCounters({"pids.events"})).Release();
  static_assert(kChannelFd == 3 && kMemoryEventsFd == 4 && kProcessEventsFd == 5);
  TRY(RenumberDescriptors(
      {null, null, STDERR_FILENO, STDIN_FILENO, memory, processes, STDOUT_FILENO}));
  ::fcntl(kFirstJoinFd, F_SETFD, FD_CLOEXEC);  // So commands find no cgroup to join.
  return UniqueFd(kFirstJoinFd);
}

Result<> WaitAsInit() {
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  struct sigaction on_termination{};
  on_termination.sa_flags = SA_SIGINFO | SA_RESTART;
  on_termination.sa_sigaction = [](int, siginfo_t* from, void*) {
    if (from->si_pid == 0) ::_exit(0);  // From outside, so the engine's.
  };
  ::sigaction(SIGTERM, &on_termination, nullptr);
  UniqueFd listener(::socket(AF_UNIX, SOCK_STREAM, 0));
  if (WithInitAddress(::bind, listener) != 0 || ::listen(listener.get(), 1) != 0)
    return SystemError("wait for the agent");
  pollfd arrival{.fd = listener.get(), .events = POLLIN};
  if (::poll(&arrival, 1, kInitPatienceMilliseconds) != 1) return Fail("no agent has come");
  const UniqueFd tie(::accept(listener.get(), nullptr, nullptr));
  listener = {};
  TRY(WriteAll(tie.get(), "1", "to the agent"));
  std::ignore = ReadAll(tie.get(), "");
  return {};
}

Result<> LayOutVolume(const std::string& path) {
  const std::string folder = path + "/" + kVolumeFolder;
  // Without the set-group-ID bit that it inherits.
  if (::mkdir(folder.c_str(), 0700) == 0 ? ::chmod(folder.c_str(), 0755) != 0 : errno != EEXIST)
    return SystemError("create a directory in the volume");
  return {};
}

}  // namespace sandlot::agent
