#include "agent/supervisor.h"

#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "agent/tools.h"
#include "base/descriptors.h"
#include "base/json_writer.h"
#include "base/message_socket.h"
#include "base/process.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

constexpr int kSocketFd = kChannelFd;  // The supervisor has the agent's other descriptors.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

Result<Supervisor> StartSupervisor() {
  SocketPair sockets = MakeMessageSockets();
  if (!sockets.ours) return SystemError("make a socket");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, sockets.theirs.get(), kSocketFd);
  const std::vector<std::string> arguments{kAgentName, std::string(kSuperviseArgument)};
  pid_t pid = -1;
  // A new image and not a fork, which would keep a copy of all the output that we hold.
  const int failure = ::posix_spawn(&pid, "/proc/self/exe", &actions, nullptr,
                                    ExecArray(arguments).data(), ExecArray({}).data());
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) return SystemError("start a supervisor");
  return Supervisor{.pid = pid, .socket = std::move(sockets.ours)};
}

std::string Serialize(const Job& job) {
  JsonWriter json;
  json.BeginObject()
      .Key("arguments")
      .Array(job.arguments)
      .Key("environment")
      .Object(job.environment);
  json.Member("tool", job.tool)
      .Member("directory", job.directory)
      .Member("make", job.make_directory);
  json.Member("terminal", job.has_terminal).Member("uid", job.user.uid).Member("gid", job.user.gid);
  return json.EndObject().Take();
}

// A move into a cgroup is not refused when it is full, so a command can always start.
Result<> JoinTheCommands() {
  for (int fd = kFirstJoinFd; ::fcntl(fd, F_GETFD) >= 0; ++fd) TRY(WriteAll(fd, "0", "a cgroup"));
  ::close_range(kSocketFd + 1, ~0U, 0);
  ::prctl(PR_SET_DUMPABLE, ::geteuid() != 0);  // Or only root could write this.
  TRY(WriteFile("/proc/self/oom_score_adj", "1000"));
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return SystemError("read capabilities");
  sets[0].inheritable &= ~CAP_TO_MASK(CAP_SETPCAP);
  if (::syscall(SYS_capset, &header, sets.data()) != 0) return SystemError("limit capabilities");
  if (::setsid() < 0) return SystemError("start a session");
  return {};
}

Result<> Settle(const Json& job) {
  if (IsTrue(job["terminal"]) && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) {
    return SystemError("take the terminal");
  }
  const auto uid = NumberOf<uid_t>(job["uid"]);
  const auto gid = NumberOf<gid_t>(job["gid"]);
  const bool is_other = uid != ::geteuid() || (uid == 0 && gid != ::getegid());
  if (is_other && (::setgroups(0, nullptr) != 0 || ::setgid(gid) != 0 || ::setuid(uid) != 0)) {
    return SystemError("become user", std::to_string(uid));
  }
  const std::string directory = job["directory"].String();
  if (::chdir(directory.c_str()) == 0) return {};
  if (IsTrue(job["make"])) TRY(CreateDirectories(directory));
  if (::chdir(directory.c_str()) != 0) return SystemError("enter the directory", directory);
  return {};
}

[[noreturn]] void GiveUp(const Error& error, int status) {
  std::ignore = WriteAll(STDERR_FILENO, fmt::format("sandlot: {}\n", error.message), "");
  ::_exit(status);
}

[[noreturn]] void AwaitJob() {
  const Result<> joined = JoinTheCommands();
  char unused = 0;
  AttachedFds given;
  if (!ReceiveMessage(kSocketFd, unused, given)) ::_exit(1);
  const Json job = Json::FromTrustedText(ReadAll(given.fds[0].get(), "").value_or("{}"));
  std::vector<int> fds;
  for (std::size_t i = 1; i < given.count; ++i) fds.push_back(given.fds.at(i).get());
  if (!RenumberDescriptors(fds)) ::_exit(kCannotExecute);
  if (const Result<> ready = joined ? Settle(job) : joined; !ready) {
    GiveUp(ready.error(), kCannotExecute);
  }
  if (job["tool"].is(Json::Kind::kObject)) ::_exit(RunTool(job["tool"]));
  // All at once, since setenv searches all the earlier ones. A supervisor has none of its own.
  std::vector<std::string> variables;
  for (const auto& [name, value] : VariablesOf(job["environment"]))
    variables.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> environment = ExecArray(variables);
  environ = environment.data();
  const std::vector<std::string> arguments = TextsOf(job["arguments"]);
  ::execvp(arguments.front().c_str(), ExecArray(arguments).data());
  GiveUp(SystemError("start", arguments.front()).error(), kNotFound);
}

}  // namespace

void Spawner::Refill(Seconds delay) {
  if (spare_) return;
  refill_.Start(delay, [this] {
    if (Result<Supervisor> started = StartSupervisor()) spare_ = *std::move(started);
  });
}

Result<Supervisor> Spawner::Launch(const Job& job, std::array<int, 3> standard_streams) {
  refill_.Cancel();
  // A command may have killed it.
  pollfd sign_of_death{.fd = spare_ ? spare_->socket.get() : -1, .events = POLLIN};
  if (!spare_ || ::poll(&sign_of_death, 1, 0) != 0) spare_ = TRY(StartSupervisor());
  Supervisor supervisor = *std::move(spare_);
  spare_.reset();
  const UniqueFd description = TRY(FileInMemory(Serialize(job), "a job"));
  const UniqueFd script =
      job.script.empty() ? UniqueFd() : TRY(FileInMemory(job.script, "a script"));
  std::vector<int> fds{description.get()};
  fds.insert(fds.end(), standard_streams.begin(), standard_streams.end());
  if (script) fds.push_back(script.get());
  if (!SendMessage(supervisor.socket.get(), char(), fds)) return SystemError("start a command");
  return supervisor;
}

int Supervise() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ResetSignalHandlers();
  const pid_t first = ::fork();
  if (first == 0) AwaitJob();
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  ::close_range(kSocketFd + 1, ~0U, 0);
  int status = 0;
  for (pid_t ended = 0; (ended = ::wait(&status)) >= 0;) {
    if (ended == first) SendMessage(kSocketFd, status);
  }
  return 0;
}

}  // namespace sandlot::agent
