// What the daemon may ask of a launcher of workspaces. It chooses only names and numbers: never a
// program, a host id, or a path that is opened with privilege. A request comes with the socket to
// answer on.
#pragma once

#include <functional>
#include <string>

#include "base/message_socket.h"
#include "jail/report.h"
#include "jail/spec.h"
#include "jail/workspace_mounts.h"

namespace sandlot {

struct ImageFinder {
  // The path of the image with that name or id; an empty name is the default one's. A provider's
  // image has no path, only an id.
  std::function<Result<std::string>(const std::string&)> path;
  // A line for each image. Null for a provider.
  std::function<Result<std::vector<std::string>>()> list;
};

struct WorkspaceRequest {
  enum class Action : std::uint8_t {
    kFindImage,  // Answers with its id.
    kMakeDisk,
    // Answers with the channel, and a socket: natively one for the proxy, and otherwise one that
    // has a failed answer, with the cause, by the time that the channel ends.
    kBoot,
    kBootBare,  // The same, with no image.
    kFreeze,
    kThaw,
    kHalt,
    kRemoveDisk,
    kSetAside,
    kListDisks,   // Answers with a file of their names, one on each line.
    kListImages,  // The same, with ImageFinder's lines.
    kMeasure,
  };

  Result<std::string> CheckedId() const;
  std::span<const WorkspaceMount> Mounts() const;

  Action action = Action::kHalt;
  FixedText<64> id;
  FixedText<160> image;
  SlotLimits limits;
  MiB disk_size;
  std::uint32_t slot = 0;
  std::array<WorkspaceMount, kMostMounts> mounts;  // Up to the first that has no path.
};

Result<std::string> CheckedDiskName(std::string_view name);

struct WorkspaceAnswer {
  static Result<WorkspaceAnswer> Listing(const std::vector<std::string>& names);
  static Result<WorkspaceAnswer> ForImages(const ImageFinder& find);
  static Result<WorkspaceAnswer> ForImage(const ImageFinder& find, const WorkspaceRequest& request);

  std::string text;
  std::uint64_t disk_bytes = 0;
  bool is_disk_bounded = false;
  Descriptors descriptors;
};

void SendAnswer(int socket, const Result<WorkspaceAnswer>& answer);
Result<WorkspaceAnswer> ReceiveAnswer(int socket);  // It does not wait.

}  // namespace sandlot
