// The parts that make sandboxes, wired together, for every command that does so.
#pragma once

#include <memory>

#include "backend/native/native_backend.h"
#include "cli/settings.h"

namespace sandlot {

// What this host and these settings leave room for.
struct Capacity {
  MiB total_memory;
  std::uint64_t runs = 0;
  std::uint64_t connections = 0;
};

class Engine {
 public:
  // Forks the launcher, so call it before any thread, socket or database is open. The caller still
  // has its privileges.
  static Result<std::unique_ptr<Engine>> Start(const Settings& settings, const std::string& image);

  Engine(const Settings& settings, const Capacity& capacity, UniqueFd image_pin,
         std::unique_ptr<Launcher> launcher);

  // Runs the self-check, and returns the interpreter's version. If that fails when forked, the
  // language moves to the cold path.
  Result<std::string> Prove(Language language);

  const Capacity& capacity() const { return capacity_; }
  EventLoop& loop() { return loop_; }
  Launcher& launcher() { return *launcher_; }
  NativeBackend& backend() { return backend_; }

 private:
  Capacity capacity_;
  UniqueFd image_pin_;
  std::unique_ptr<Launcher> launcher_;
  EventLoop loop_;
  NativeBackend backend_;
};

}  // namespace sandlot
