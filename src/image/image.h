// The guests' root file system. An image is a directory named after its recipe and is never
// changed once it is there, so any number of daemons can share it.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct ImageOptions {
  std::string directory;
  std::string debian_mirror;  // Empty for the one that this host's apt uses.
  std::string node;           // A Node installation to use in place of Debian's.
};

std::string DefaultImageDirectory();

// Where the image is, or would be.
Result<std::string> ImagePath(const ImageOptions& options);

// Builds the image if it is missing, with progress on stderr, and returns its path.
Result<std::string> EnsureImage(const ImageOptions& options);

}  // namespace sandlot
