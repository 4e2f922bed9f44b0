// The launcher of workspaces. It forks a helper for each request, so a slow disk holds up no other.
// The daemon chooses only names and numbers: never a path, a program or a host id.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "jail/launcher_process.h"
#include "jail/report.h"
#include "jail/spec.h"
#include "jail/workspace_disk.h"

namespace sandlot {

struct WorkspaceJailSpec {
  std::string directory;  // Absolute. It gets a folder for each workspace.
  DiskKind disk_kind = DiskKind::kImage;
  std::string_view agent;  // A static program.
  MiB total_memory;
  std::uint32_t first_host_id = 0;  // Slot N has the Nth 65,536 ids from here.
  std::uint32_t max_slots = 0;
  // The path of the image with that name or id; an empty name is the default one's.
  std::function<Result<std::string>(const std::string&)> find_image;
};

class WorkspaceLauncher {
 public:
  enum class Action : std::uint8_t {
    kFindImage,  // Answers with its id.
    kMakeDisk,
    kBoot,      // Answers with the descriptors of StartWorkspaceJail.
    kBootBare,  // The same, with no image.
    kFreeze,
    kThaw,
    kHalt,
    kRemoveDisk,
    kSetAside,
    kListDisks,  // Answers with a file of their names, one on each line.
    kMeasure,    // Answers with DiskUse.
  };

  struct Request {
    Action action = Action::kHalt;
    FixedText<64> id;
    FixedText<160> image;
    SlotLimits limits;
    MiB disk_size;
    std::uint32_t slot = 0;
  };

  struct DiskUse {
    std::uint64_t bytes = 0;
    bool is_bounded = false;
  };

  struct Answer {
    std::string text;
    DiskUse disk;
    Descriptors descriptors;
  };

  // Call before any thread exists.
  static Result<std::unique_ptr<WorkspaceLauncher>> Fork(const WorkspaceJailSpec& spec);

  explicit WorkspaceLauncher(std::unique_ptr<LauncherProcess> process)
      : process_(std::move(process)) {}

  // Never calls back before it returns. Destroying the operation does not stop the helper.
  std::unique_ptr<Operation> Ask(EventLoop& loop, const Request& request,
                                 std::move_only_function<void(Result<Answer>)> done);

  const LauncherProcess& process() const { return *process_; }

 private:
  std::unique_ptr<LauncherProcess> process_;
};

}  // namespace sandlot
