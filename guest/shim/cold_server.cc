// cold-server PROGRAM [ARGUMENT...]: makes the same sandboxes as a fork server, but starts the
// interpreter afresh in each.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>

#include "channel/job.h"
#include "shim/fork_server.h"

int main(int /*argc*/, char** argv) {
  sandlot::shim::ForkSandboxes();
  sandlot::shim::AnnounceReady();
  sandlot::shim::BecomeWorker();
  for (const int fd : {sandlot::kJobFd, sandlot::kResultFd}) ::fcntl(fd, F_SETFD, 0);
  ::execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
