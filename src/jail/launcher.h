// The launcher of runs. It parses nothing but two numbers.
#pragma once

#include <memory>

#include "jail/launcher_process.h"
#include "jail/report.h"
#include "jail/server_jail.h"
#include "jail/spec.h"

namespace sandlot {

class Launcher {
 public:
  // Call before any thread or socket exists.
  static Result<std::unique_ptr<Launcher>> Fork(const JailSpec& spec);

  explicit Launcher(std::unique_ptr<LauncherProcess> process) : process_(std::move(process)) {}

  // Both block, for a few milliseconds.
  Result<JailedServer> StartServer(std::uint32_t program);
  Result<Descriptors> MakeSlot(std::uint32_t number);

  const LauncherProcess& process() const { return *process_; }

 private:
  std::unique_ptr<LauncherProcess> process_;
};

}  // namespace sandlot
