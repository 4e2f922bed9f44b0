// shim/fork_server.h with nothing but the fork. Each request brings a job pipe and a result pipe.

#include <csignal>
#include <cstdio>
#include <tuple>

#include "channel/job.h"
#include "channel/spawn.h"
#include "shim/fork_server.h"
#include "shim/server_memory.h"

namespace sandlot::shim {

bool ForkSandboxes() {
  PrepareMemoryForForks();
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  Require(SendMessage(kControlFd, ServerReady{}), "greet the benchmark");
  for (;;) {
    SpawnRequest request;
    AttachedFds pipes;
    if (!ReceiveMessage(kControlFd, request, pipes)) ::_exit(0);
    const pid_t pid = ::fork();
    Require(pid >= 0, "fork");
    if (pid > 0) continue;
    ::dup2(pipes.fds[0].get(), kJobFd);
    ::dup2(pipes.fds[1].get(), kResultFd);
    return false;
  }
}

void AwaitJob() {}

void Abandon(const char* step) {
  std::perror(step);
  ::_exit(1);
}

}  // namespace sandlot::shim
