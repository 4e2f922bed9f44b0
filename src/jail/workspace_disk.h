// One workspace's folder in the data directory. Its disk is either `disk.ext4`, a sparse image
// whose size the kernel enforces, or the plain directory `disk`. On the disk, owners are as the
// guest sees them when we are root, and are subordinate ids otherwise.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "base/units.h"

namespace sandlot {

enum class DiskKind : std::uint8_t { kImage, kDirectory };

class WorkspaceDisk {
 public:
  explicit WorkspaceDisk(std::string folder) : folder_(std::move(folder)) {}

  // Each of these may be cut short at any point, and called again.
  Result<> Make(DiskKind kind, MiB size) const;
  Result<> Remove() const;
  Result<> SetAside() const;  // Into the folder `orphans`, for the operator to judge.

  // In the caller's mount namespace. An image is first repaired if need be, and grown to `size`,
  // unless another has it mounted.
  enum class Use : std::uint8_t { kAlone, kShared };
  Result<> MountAt(const std::string& target, MiB size, Use use) const;

  // Waits until no mount of it is left anywhere.
  Result<> AwaitRelease() const;

  // Writes to an image what its mounted file system has only in memory.
  void Flush() const;

  // Whether the kernel has made its mounted image read-only after an error, such as when the host's
  // disk was full, and there is room again to repair it.
  bool NeedsRemounting() const;

  // What it takes of the host's disk.
  Result<std::uint64_t> MeasureBytes() const;

  bool is_image() const;
  const std::string& folder() const { return folder_; }

 private:
  std::string ImagePath() const { return folder_ + "/disk.ext4"; }
  Result<> Maintain(int image, MiB size) const;

  std::string folder_;
};

}  // namespace sandlot
