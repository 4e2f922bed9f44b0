// The parts that run code, wired together, for every command that does so.
#pragma once

#include <memory>

#include "backend/native/native_backend.h"
#include "cli/settings.h"
#include "run/run_service.h"

namespace sandlot {

// What this host and these settings leave room for.
struct Capacity {
  MiB total_memory;
  std::uint64_t runs = 0;
  std::uint64_t connections = 0;
};

class Engine {
 public:
  // Builds the image if need be and forks the launcher, so call it before any thread or socket
  // exists. The caller still has its privileges.
  static Result<std::unique_ptr<Engine>> Start(const Settings& settings);

  Engine(const Settings& settings, const Capacity& capacity, std::unique_ptr<Launcher> launcher);

  // Runs the self-check, and returns the interpreter's version. If that fails when forked, the
  // language moves to the cold path.
  Result<std::string> Prove(Language language);

  const Capacity& capacity() const { return capacity_; }
  EventLoop& loop() { return loop_; }
  Launcher& launcher() { return *launcher_; }
  NativeBackend& backend() { return backend_; }
  RunService& runs() { return runs_; }

 private:
  Capacity capacity_;
  std::unique_ptr<Launcher> launcher_;
  EventLoop loop_;
  NativeBackend backend_;
  RunService runs_;
};

}  // namespace sandlot
