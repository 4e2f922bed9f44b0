// The launcher of runs. It parses nothing but three numbers.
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

  Launcher(std::unique_ptr<LauncherProcess> process, const JailSpec& spec)
      : process_(std::move(process)),
        slot_memory_(spec.slot_limits.memory),
        is_basic_(spec.is_basic) {}

  // These block, for a few milliseconds.
  Result<JailedServer> StartServer(std::uint32_t program);
  Result<Descriptors> MakeSlot(std::uint32_t number);
  Result<> LimitSlot(std::uint32_t number, MiB memory);
  Result<> RemoveSlot(std::uint32_t number);  // It must be empty.

  const LauncherProcess& process() const { return *process_; }
  MiB slot_memory() const { return slot_memory_; }  // Of a new slot.
  bool is_basic() const { return is_basic_; }       // If so, it has no part in slots.

 private:
  std::unique_ptr<LauncherProcess> process_;
  MiB slot_memory_;
  bool is_basic_;
};

}  // namespace sandlot
