#include "jail/launcher.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/message_socket.h"

namespace sandlot {
namespace {

struct Request {
  enum class Action : std::uint8_t { kStartServer, kMakeSlot };

  Action action = Action::kStartServer;
  std::uint32_t number = 0;
};

Result<Descriptors> Perform(const Jail& jail, Request request) {
  const JailSpec& spec = *jail.spec;
  if (request.action == Request::Action::kMakeSlot && request.number < spec.max_slots) {
    return jail.cgroups->MakeSlot(request.number, spec.slot_limits);
  }
  if (request.action == Request::Action::kStartServer && request.number < spec.programs.size()) {
    JailedServer server = TRY(StartJailedServer(jail, spec.programs[request.number]));
    Descriptors descriptors = OneDescriptor(std::move(server.control));
    descriptors.push_back(std::move(server.console));
    descriptors.push_back(std::move(server.process));
    return descriptors;
  }
  return Fail(fmt::format("the launcher has no slot or program {}", request.number));
}

// Keepers ask to be killed when their parent ends, and that is the process which runs this.
[[noreturn]] void Serve(const Jail& jail, int daemon) {
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  for (bool heard = SendReport(daemon, Descriptors()); heard;) {
    Request request;
    AttachedFds unused;
    heard = ReceiveMessage(daemon, request, unused) && SendReport(daemon, Perform(jail, request));
  }
  ::_exit(0);
}

// Stays behind the serving process, to remove the cgroups once it and all the jails have ended.
void Supervise(const JailSpec& spec, UniqueFd daemon) {
  ::prctl(PR_SET_NAME, "sandlot-launch");
  // Ctrl-C reaches the whole group, but the daemon decides when its runs are over.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::ignore = std::signal(signal, SIG_IGN);
  const Result<Jail> jail = Jail::Prepare(spec);
  if (!jail) {
    SendReport(daemon.get(), Fail(jail.error().message));
    return;
  }
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (::fork() == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    Serve(*jail, daemon.get());
  }
  daemon = {};
  while (::wait(nullptr) >= 0 || errno == EINTR) {
  }
}

Result<Descriptors> Ask(int launcher, Request request) {
  if (!SendMessage(launcher, request)) return SystemError("reach the launcher");
  return ReceiveReport(launcher, "the launcher");
}

}  // namespace

Result<std::unique_ptr<Launcher>> Launcher::Fork(const JailSpec& spec) {
  SocketPair sockets = MakeMessageSockets();
  const pid_t pid = sockets.ours ? ::fork() : -1;
  if (pid < 0) return SystemError("fork the launcher");
  if (pid == 0) {
    sockets.ours = {};
    Supervise(spec, std::move(sockets.theirs));
    ::_exit(0);
  }
  sockets.theirs = {};
  auto launcher = std::make_unique<Launcher>(pid, std::move(sockets.ours));
  TRY(ReceiveReport(launcher->socket_.get(), "the launcher"));
  return launcher;
}

Launcher::~Launcher() {
  socket_ = {};
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Result<JailedServer> Launcher::StartServer(std::uint32_t program) {
  Descriptors fds =
      TRY(Ask(socket_.get(), {.action = Request::Action::kStartServer, .number = program}));
  return JailedServer{
      .control = std::move(fds[0]), .console = std::move(fds[1]), .process = std::move(fds[2])};
}

Result<Descriptors> Launcher::MakeSlot(std::uint32_t number) {
  return Ask(socket_.get(), {.action = Request::Action::kMakeSlot, .number = number});
}

Result<UniqueFd> Launcher::OpenPidfd() const {
  UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
  if (!process) return SystemError("watch the launcher");
  return process;
}

}  // namespace sandlot
