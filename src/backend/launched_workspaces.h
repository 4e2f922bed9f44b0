// Workspaces by way of a launcher, which alone has the privilege or the engine that they take.
#pragma once

#include <map>
#include <set>

#include "backend/workspace_backend.h"
#include "jail/launcher_process.h"
#include "jail/workspace_requests.h"

namespace sandlot {

class LaunchedWorkspaces final : public WorkspaceBackend {
 public:
  // What only local ones have.
  struct Host {
    UniqueFd directory;
    std::uint32_t slots = 0;
  };

  LaunchedWorkspaces(EventLoop& loop, std::unique_ptr<LauncherProcess> launcher,
                     WorkspaceCapabilities capabilities, Host host);

  WorkspaceCapabilities capabilities() const override { return capabilities_; }
  std::uint64_t FreeBytes() const override;
  Started FindImage(const std::string& name, Done<std::string> done) override;
  Started ListImages(Done<std::vector<ImageEntry>> done) override;
  Started Measure(const std::string& id, Done<DiskUse> done) override;
  Started ListDisks(Done<std::vector<std::string>> done) override;
  Started SetAside(const std::string& id, Done<> done) override;
  Started Freeze(const std::string& id, Done<> done) override;
  Started Thaw(const std::string& id, Done<> done) override;
  Started Boot(const std::string& id, const std::string& image, const WorkspaceLimits& limits,
               std::span<const WorkspaceMount> mounts, Done<BootedWorkspace> done) override;
  Started MakeDiskFor(const std::string& id, const std::string& image,
                      const WorkspaceLimits& limits, Done<> done) override;
  Started Halt(const std::string& id, Done<> done) override;
  Started RemoveDisk(const std::string& id, Done<> done) override;

  const LauncherProcess& launcher() const { return *launcher_; }

 private:
  // Destroying the operation does not stop the launcher's work.
  Started Ask(const WorkspaceRequest& request, Done<WorkspaceAnswer> done);
  Started Order(const WorkspaceRequest& request, Done<> done);

  EventLoop& loop_;
  std::unique_ptr<LauncherProcess> launcher_;
  WorkspaceCapabilities capabilities_;
  UniqueFd directory_;
  std::string default_image_;  // Its id, once it has been asked for.
  std::set<std::uint32_t> free_slots_;
  std::map<std::string, std::uint32_t> slots_;  // By workspace.
};

// A launcher's refusal when `count` are running.
Error TooManyRunning(std::size_t count);

}  // namespace sandlot
