// The parts that make sandboxes for runs, wired together, for every command that does so.
#pragma once

#include <memory>

#include "backend/container/container_backend.h"
#include "backend/lambda/lambda_backend.h"
#include "backend/native/basic_root.h"
#include "backend/native/native_backend.h"
#include "cli/settings.h"

namespace sandlot {

// What this host and these settings leave room for.
struct Capacity {
  MiB total_memory;
  std::uint64_t runs = 0;
  std::uint64_t connections = 0;
};

// For a command that keeps nothing.
Ownership PassingOwnership();

inline constexpr std::string_view kWhatBasicGivesUp =
    "runs share this host's process ids and kernel objects, kept apart by user, Landlock and "
    "seccomp alone; memory and disk are polled, not enforced; shares of CPU and the total of "
    "memory are not limited; fork servers keep root; there is no /proc, /tmp, /dev/shm or "
    "listening socket, and there are no native workspaces";

class Engine {
 public:
  enum class Use : std::uint8_t { kCommand, kDaemon };  // Only a daemon has code folders.

  // Forks the launcher, so call it before any thread, socket or database is open. The caller still
  // has its privileges. Containers that an earlier engine of the same owner left are removed.
  static Result<std::unique_ptr<Engine>> Start(const Settings& settings, const std::string& image,
                                               const Ownership& ownership = PassingOwnership(),
                                               Use use = Use::kCommand);

  // Starts what the settings keep ready.
  void Warm();

  // Runs the self-check, and returns the interpreter's version. If that fails when forked, the
  // language moves to the cold path.
  Result<std::string> Prove(Language language);

  // Where the last run of that language took place, in words.
  std::string DescribeSandbox(Language language) const;

  const Capacity& capacity() const { return capacity_; }
  bool is_basic() const { return basic_root_.has_value(); }
  int code_folders() const { return code_folders_.get(); }  // Their directory.
  EventLoop& loop() { return *loop_; }
  const LauncherProcess* launcher() const;  // Null for Lambda.
  RunBackend& backend();
  LambdaBackend& lambda() { return *lambda_; }  // Always there, for projects' own clouds.
  Use use() const { return use_; }

 private:
  Result<> OpenCodeFolders(const Settings& settings, const std::string& path);
  Result<> StartNative(const Settings& settings, const std::string& image, Use use);
  Result<> StartContainers(const Settings& settings, const std::string& image,
                           const Ownership& ownership);

  Use use_ = Use::kCommand;
  std::string backend_name_;
  Capacity capacity_;
  UniqueFd image_pin_;
  std::optional<BasicRoot> basic_root_;
  UniqueFd code_folders_;
  std::unique_ptr<Launcher> native_launcher_;
  std::unique_ptr<EventLoop> loop_;
  std::unique_ptr<NativeBackend> native_;  // This, the next, or neither.
  std::unique_ptr<ContainerBackend> containers_;
  std::unique_ptr<LambdaBackend> lambda_;
};

}  // namespace sandlot
