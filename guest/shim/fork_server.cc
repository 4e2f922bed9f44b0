#include "shim/fork_server.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "channel/job.h"
#include "channel/spawn.h"
#include "shim/basic.h"
#include "shim/confine.h"
#include "shim/reaper.h"
#include "shim/server_memory.h"
#include "shim/warden.h"

namespace sandlot::shim {
namespace {

// Descriptors that the interpreter opened for itself. Left alone, they would link every sandbox
// to every other.
class InterpreterFds {
 public:
  void List(int except) {
    DIR* directory = ::fdopendir(::openat(kProcFd, "self/fd", O_RDONLY | O_CLOEXEC));
    Require(directory != nullptr, "list open descriptors");
    while (const dirent* entry = ::readdir(directory)) {
      const int fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
      if (fd <= kResultFd || fd == except || fd == ::dirfd(directory)) continue;
      Require(count_ < entries_.size(), "track so many open descriptors");
      entries_[count_++] = {.fd = fd, .inode = Inode(fd)};
    }
    ::closedir(directory);
  }

  // Closing them would let the interpreter later close or write to an unrelated file.
  void ReplaceWithNull() const {
    for (const Entry& entry : std::span(entries_).first(count_)) {
      // A fork handler may have renewed this one already, as libuv's does.
      if (Inode(entry.fd) != entry.inode) continue;
      Require(::dup3(STDIN_FILENO, entry.fd, O_CLOEXEC) >= 0, "replace a descriptor");
    }
  }

 private:
  struct Entry {
    int fd;
    ino_t inode;
  };

  static ino_t Inode(int fd) {
    struct stat status{};
    ::fstat(fd, &status);
    return status.st_ino;
  }

  std::array<Entry, 256> entries_{};
  std::size_t count_ = 0;
};

int reply_socket = -1;
std::array<int, SpawnReply::kNetwork + 1> for_daemon;
int warden_alarm = -1;  // Closing it tells the warden that the job has come.

// An open file has flags and locks, which the server's would carry from one sandbox to all others.
void OpenOwnStdin() {
  const UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  Require(null && ::dup2(null.get(), STDIN_FILENO) >= 0, "open /dev/null");
}

// Makes a pipe with our end at `number`, and returns the daemon's end.
int OpenPipeAt(int number) {
  std::array<int, 2> ends{};
  Require(::pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  if (number != kJobFd) std::swap(ends[0], ends[1]);
  const UniqueFd ours(ends[0]);
  Require(::dup3(ours.get(), number, number > STDERR_FILENO ? O_CLOEXEC : 0) >= 0, "place a pipe");
  return ends[1];
}

void OpenEndsForDaemon() {
  for_daemon[SpawnReply::kInit] = static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0));
  Require(for_daemon[SpawnReply::kInit] >= 0, "open a pidfd");
  for_daemon[SpawnReply::kJob] = OpenPipeAt(kJobFd);
  for_daemon[SpawnReply::kResult] = OpenPipeAt(kResultFd);
  for_daemon[SpawnReply::kStdout] = OpenPipeAt(STDOUT_FILENO);
  for_daemon[SpawnReply::kStderr] = OpenPipeAt(STDERR_FILENO);
}

void BecomeSandbox(const SpawnRequest& request, AttachedFds& attached, const RunFilter& filter) {
  const std::span cgroups = std::span(attached.fds).subspan(1, request.cgroup_count);
  const int old_network = attached.fds[1 + cgroups.size()].get();
  for_daemon[SpawnReply::kNetwork] = Confine(request, cgroups, old_network, filter).Release();
  for_daemon[SpawnReply::kWayOut] = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Require(for_daemon[SpawnReply::kWayOut] >= 0, "make a socket for the proxy");
  // Made under the run's own uid, or it could not reopen them as /dev/stdout and /dev/stderr.
  OpenEndsForDaemon();
}

void BecomeBasicSandbox(const SpawnRequest& request, AttachedFds& attached,
                        const RunFilter& filter) {
  const UniqueFd proc(::fcntl(kProcFd, F_DUPFD_CLOEXEC, 0));
  const BasicSite site = MakeBasicSite(request);
  OpenEndsForDaemon();
  warden_alarm = ContinueUnderWarden({.directory = site.directory,
                                      .most_disk_bytes = request.disk_bytes,
                                      .proc = proc.get(),
                                      .ledger = attached.fds[1].get()});
  for_daemon[SpawnReply::kWayOut] = ConfineBasic(request, site, proc.get(), filter);
  for_daemon[SpawnReply::kNetwork] = -1;
}

}  // namespace

bool ForkSandboxes() {
  const RunFilter filter;
  const UniqueFd own_pid_namespace(::openat(kProcFd, "self/ns/pid", O_RDONLY | O_CLOEXEC));
  Require(static_cast<bool>(own_pid_namespace), "open the pid namespace");
  InterpreterFds interpreter_fds;
  interpreter_fds.List(own_pid_namespace.get());
  PrepareMemoryForForks();
  // The daemon watches each sandbox itself, so the kernel may reap them.
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  Require(SendMessage(kControlFd, ServerReady{}), "greet the daemon");

  for (;;) {
    SpawnRequest request;
    AttachedFds attached;
    if (!ReceiveMessage(kControlFd, request, attached)) ::_exit(0);
    reply_socket = attached.fds[0].get();
    Require(request.is_basic || ::unshare(CLONE_NEWPID) == 0, "make a pid namespace");
    const pid_t pid = ::fork();
    Require(pid >= 0, "fork");
    if (pid == 0) {
      attached.fds[0].Release();
      std::ignore = std::signal(SIGCHLD, SIG_DFL);
      OpenOwnStdin();
      interpreter_fds.ReplaceWithNull();
      (request.is_basic ? BecomeBasicSandbox : BecomeSandbox)(request, attached, filter);
      return request.rehearse;
    }
    Require(request.is_basic || ::setns(own_pid_namespace.get(), CLONE_NEWPID) == 0,
            "leave the pid namespace");
  }
}

void AnnounceReady() {
  const bool has_new_network = for_daemon[SpawnReply::kNetwork] >= 0;
  const std::span fds(for_daemon.data(), for_daemon.size() - (has_new_network ? 0 : 1));
  if (!SendMessage(reply_socket, SpawnReply{}, fds)) ::_exit(1);
  for (const int fd : fds) ::close(fd);
  ::close(std::exchange(reply_socket, -1));
}

void AwaitJob() {
  AnnounceReady();
  pollfd job{.fd = kJobFd, .events = POLLIN};
  TEMP_FAILURE_RETRY(::poll(&job, 1, -1));
  BecomeWorker();
}

void BecomeWorker() {
  if (warden_alarm < 0) return ContinueUnderReaper();
  ::close(warden_alarm);
}

void Abandon(const char* step) {
  SpawnReply reply{.error_number = errno};
  reply.failed_step.Assign(step);
  if (reply_socket < 0) std::perror(step);
  SendMessage(reply_socket, reply);
  ::_exit(1);
}

}  // namespace sandlot::shim
