// While a backup holds a directory of blobs, one that is removed only moves to `removed` in there.
// The daemon's next sweep after the hold empties that.
#pragma once

#include <string>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

class BlobHold {
 public:
  static Result<BlobHold> Begin(const std::string& directory);

  // Fails with kNotFound if there is none. It follows no link that the daemon's user has made.
  Result<UniqueFd> Open(const std::string& name) const;

 private:
  explicit BlobHold(UniqueFd directory) : directory_(std::move(directory)) {}

  UniqueFd directory_;
};

}  // namespace sandlot
