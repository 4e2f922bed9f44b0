// Makes the disks and the computers of workspaces. It keeps no records and does not order its
// calls: the caller has one at a time for each workspace, besides Measure. An id names a disk and
// what is booted from it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "base/result.h"
#include "image/catalog.h"
#include "jail/workspace_mounts.h"

namespace sandlot {

struct WorkspaceLimits {
  MiB memory;
  double cpu_cores = 0;
  std::uint64_t processes = 0;
  MiB disk;
};

// Whether a guest's only way out is our proxy, and if not, what the operator accepts all the same.
enum class NetworkControl : std::uint8_t {
  kEnforced,
  kNothingAccepted,
  kPublicAccepted,
  kAnyAccepted
};

struct WorkspaceCapabilities {
  bool root = false;
  bool persistent_root = false;
  bool pause = false;
  bool disk_limit = false;  // By the kernel.
  bool is_local = false;    // Its disks are on this host alone.
  // A provider has its own image, does not limit processes, and cannot list its disks.
  bool is_hosted = false;
  bool resizes = true;  // Or a disk keeps the limits that it was made with.
  bool named_volumes = true;
  NetworkControl network = NetworkControl::kEnforced;
};

struct BootedWorkspace {
  UniqueFd channel;  // To its agent.
  // Unbound, in its network namespace. Without one, the agent brings the proxy's connections.
  UniqueFd proxy_socket;
  std::move_only_function<Error()> explain_end;  // Of the channel. It may be null.
};

struct DiskUse {
  std::uint64_t bytes = 0;
  bool is_bounded = false;
};

class WorkspaceBackend {
 public:
  template <class T = void>
  using Done = std::move_only_function<void(Result<T>)>;
  using Started = std::unique_ptr<Operation>;

  virtual ~WorkspaceBackend() = default;

  virtual WorkspaceCapabilities capabilities() const = 0;
  virtual std::uint64_t FreeBytes() const = 0;  // Where the disks are.

  // None calls back before it returns.
  virtual Started FindImage(const std::string& name, Done<std::string> done) = 0;  // Gives its id.
  virtual Started ListImages(Done<std::vector<ImageEntry>> done) = 0;
  virtual Started Measure(const std::string& id, Done<DiskUse> done) = 0;
  virtual Started Freeze(const std::string& id, Done<> done) = 0;
  virtual Started Thaw(const std::string& id, Done<> done) = 0;

  virtual Started ListDisks(Done<std::vector<std::string>> done) = 0;

  // Halt must follow, even if it fails. With no image, the agent has the volume and nothing else.
  virtual Started Boot(const std::string& id, const std::string& image,
                       const WorkspaceLimits& limits, std::span<const WorkspaceMount> mounts,
                       Done<BootedWorkspace> done) = 0;

  // That of a named volume, which has no image.
  Started MakeDisk(const std::string& id, MiB size, Done<> done) {
    return MakeDiskFor(id, "", {.disk = size}, std::move(done));
  }

  // These may be repeated, and need no agent.
  virtual Started MakeDiskFor(const std::string& id, const std::string& image,
                              const WorkspaceLimits& limits, Done<> done) = 0;
  virtual Started Halt(const std::string& id, Done<> done) = 0;
  virtual Started RemoveDisk(const std::string& id, Done<> done) = 0;
  virtual Started SetAside(const std::string& id, Done<> done) = 0;  // Kept, but no longer listed.
};

}  // namespace sandlot
