#include "jail/launcher_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/message_socket.h"
#include "base/process.h"
#include "jail/report.h"

namespace sandlot {

Result<std::unique_ptr<LauncherProcess>> LauncherProcess::Fork(
    const std::function<void(UniqueFd)>& body) {
  SocketPair sockets = MakeMessageSockets();
  const pid_t pid = sockets.ours ? ::fork() : -1;
  if (pid < 0) return SystemError("fork the launcher");
  if (pid == 0) {
    CloseAllBut({sockets.theirs.get()});
    ::prctl(PR_SET_NAME, "sandlot-launch");
    // Ctrl-C reaches the whole group, but the daemon decides when its sandboxes are over.
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::ignore = std::signal(signal, SIG_IGN);
    body(std::move(sockets.theirs));
    ::_exit(0);
  }
  sockets.theirs = {};
  auto launcher = std::make_unique<LauncherProcess>(pid, std::move(sockets.ours));
  TRY(ReceiveReport(launcher->socket(), "the launcher"));
  return launcher;
}

LauncherProcess::~LauncherProcess() {
  socket_ = {};
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Result<UniqueFd> LauncherProcess::OpenPidfd() const {
  UniqueFd process = sandlot::OpenPidfd(pid_);
  if (!process) return SystemError("watch the launcher");
  return process;
}

void ServeInChild(UniqueFd daemon, const std::function<void(int)>& serve,
                  const std::function<void()>& after) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t server = ::fork();
  if (server == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::ignore = std::signal(SIGCHLD, SIG_IGN);
    serve(daemon.get());
    ::_exit(0);
  }
  daemon = {};
  for (pid_t ended = 0; (ended = ::wait(nullptr)) >= 0 || errno == EINTR;) {
    if (ended == server) after();
  }
}

}  // namespace sandlot
