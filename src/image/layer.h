// Applies an OCI layer, which is a tar archive with whiteouts, to a root file system.
#pragma once

#include <string>

#include "base/result.h"
#include "base/unique_fd.h"
#include "image/progress.h"

namespace sandlot {

inline constexpr std::string_view kWhiteoutPrefix = ".wh.";

// Reads `archive`, compressed or not, to its end. Every path and link is resolved as if `root` were
// the root, no device is made, and a file that is there is replaced rather than written to.
// `progress` may be null.
Result<> ApplyLayer(int archive, const std::string& root, Progress* progress);

// Resolves `path` in the same way.
Result<UniqueFd> OpenInRoot(int root, const std::string& path, int flags);

}  // namespace sandlot
