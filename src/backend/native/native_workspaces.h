// Workspaces on this host's kernel, by way of their launcher.
#pragma once

#include <map>
#include <set>

#include "backend/workspace_backend.h"
#include "jail/workspace_launcher.h"

namespace sandlot {

class NativeWorkspaces final : public WorkspaceBackend {
 public:
  // Forks the launcher, so call it before any thread exists. It fills in the spec's agent.
  static Result<std::unique_ptr<NativeWorkspaces>> Start(EventLoop& loop, WorkspaceJailSpec spec);

  NativeWorkspaces(EventLoop& loop, const WorkspaceJailSpec& spec,
                   std::unique_ptr<WorkspaceLauncher> launcher, UniqueFd directory);

  WorkspaceCapabilities capabilities() const override;
  std::uint64_t FreeBytes() const override;
  Started FindImage(const std::string& name, Done<std::string> done) override;
  Started Measure(const std::string& id, Done<DiskUse> done) override;
  Started ListDisks(Done<std::vector<std::string>> done) override;
  Started SetAside(const std::string& id, Done<> done) override;
  Started Freeze(const std::string& id, Done<> done) override;
  Started Thaw(const std::string& id, Done<> done) override;
  Started Boot(const std::string& id, const std::string& image, const WorkspaceLimits& limits,
               Done<BootedWorkspace> done) override;
  Started MakeDisk(const std::string& id, MiB size, Done<> done) override;
  Started Halt(const std::string& id, Done<> done) override;
  Started RemoveDisk(const std::string& id, Done<> done) override;

  const LauncherProcess& launcher() const { return launcher_->process(); }

 private:
  Started Order(const WorkspaceLauncher::Request& request, Done<> done);

  EventLoop& loop_;
  DiskKind disk_kind_;
  std::string default_image_;  // Its id, once it has been asked for.
  std::unique_ptr<WorkspaceLauncher> launcher_;
  UniqueFd directory_;
  std::set<std::uint32_t> free_slots_;
  std::map<std::string, std::uint32_t> slots_;  // By workspace.
};

}  // namespace sandlot
