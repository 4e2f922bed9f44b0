// What a workspace has mounted besides its own disk. The launcher opens only whole disks and the
// directories that the operator has named; every path below those is followed by the jail itself,
// as the guest's root and through no link.
#pragma once

#include <string>
#include <vector>

#include "base/message_socket.h"
#include "base/result.h"
#include "base/units.h"

namespace sandlot {

inline constexpr std::size_t kMostMounts = 16;
inline constexpr std::size_t kLongestMountPath = 255;

// With neither a disk nor a host's path, it is of the workspace's own volume.
struct WorkspaceMount {
  FixedText<64> disk;
  MiB disk_size;
  FixedText<kLongestMountPath + 1> host_path;
  FixedText<kLongestMountPath + 1> sub_path;
  FixedText<kLongestMountPath + 1> path;  // In the workspace.
  bool is_read_only = false;
};

// Without empty and "." parts, and with no slash at either end. It refuses "..".
Result<std::string> PlainPath(std::string_view path);

// Refuses the places that the agent relies on.
Result<> CheckMountPoint(std::string_view path);

struct HostDirectory {
  std::string top;  // As the operator has named it.
  std::string below;
  bool is_read_only = false;
};
// Each of `allowed` is PATH or PATH:ro, and the longest that covers `path` decides.
Result<HostDirectory> FindHostDirectory(const std::vector<std::string>& allowed,
                                        std::string_view path);

// A mount that is attached nowhere, of a directory beneath `top`, which is made if it is missing.
Result<UniqueFd> CloneBeneath(const std::string& top, std::string_view below, bool is_read_only);

// For a caller that is in its new root.
Result<> AttachMount(const UniqueFd& detached, std::string_view path);

}  // namespace sandlot
