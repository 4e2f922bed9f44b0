// The guests' root file system before any packages: built from our recipe, or imported.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct ImageOptions {
  std::string directory;
  std::string name;           // An imported image to use in place of the default one.
  std::string debian_mirror;  // Empty for the one that this host's apt uses.
  std::string node;           // A Node installation to use in place of the image's.
};

std::string DefaultImageDirectory();

// Where the image is, or would be; and the same without `node`.
Result<std::string> ImagePath(const ImageOptions& options);
Result<std::string> BaseImagePath(const ImageOptions& options);

// Builds the image if it is missing, with progress on stderr, and returns its path.
Result<std::string> EnsureImage(const ImageOptions& options);

}  // namespace sandlot
