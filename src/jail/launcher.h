// The one process that keeps the privilege we were started with. It has a single thread, parses
// nothing but two numbers, and cleans up when the daemon is gone, however that came about.
#pragma once

#include <sys/types.h>

#include <memory>

#include "jail/report.h"
#include "jail/server_jail.h"
#include "jail/spec.h"

namespace sandlot {

class Launcher {
 public:
  // Call before any thread or socket exists.
  static Result<std::unique_ptr<Launcher>> Fork(const JailSpec& spec);

  Launcher(pid_t pid, UniqueFd socket) : pid_(pid), socket_(std::move(socket)) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // Returns when every jail has ended and our cgroups are gone.
  ~Launcher();

  // Both block, for a few milliseconds.
  Result<JailedServer> StartServer(std::uint32_t program);
  Result<Descriptors> MakeSlot(std::uint32_t number);

  // A descriptor that turns readable if the launcher dies.
  Result<UniqueFd> OpenPidfd() const;

 private:
  pid_t pid_;
  UniqueFd socket_;
};

}  // namespace sandlot
