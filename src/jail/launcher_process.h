// A process that keeps the privilege we were started with. It cleans up when the daemon is gone,
// however that came about.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

class LauncherProcess {
 public:
  // Call before any thread exists. `body` has no descriptor but its socket, and this waits for
  // the first report on that.
  static Result<std::unique_ptr<LauncherProcess>> Fork(
      const std::function<void(UniqueFd daemon)>& body);

  LauncherProcess(pid_t pid, UniqueFd socket) : pid_(pid), socket_(std::move(socket)) {}
  LauncherProcess(const LauncherProcess&) = delete;
  LauncherProcess& operator=(const LauncherProcess&) = delete;

  // Returns when every jail has ended and its cgroups are gone.
  ~LauncherProcess();

  int socket() const { return socket_.get(); }

  // A descriptor that turns readable if it dies.
  Result<UniqueFd> OpenPidfd() const;

 private:
  pid_t pid_;
  UniqueFd socket_;
};

// For `body`. Jails ask to be killed when their parent ends, and that is the process which runs
// `serve`. The caller stays behind it, calls `after`, and returns when no descendant is left.
void ServeInChild(UniqueFd daemon, const std::function<void(int daemon)>& serve,
                  const std::function<void()>& after);

}  // namespace sandlot
