// The root of sandboxes with basic isolation. Nothing can be mounted on the image, so this is a
// copy of it, with the runners, a few devices and a place for the sandboxes' own directories.
#pragma once

#include "base/result.h"
#include "base/unique_fd.h"
#include "jail/spec.h"

namespace sandlot {

struct BasicRoot {
  // Of `spec.image_root`, beneath `directory`. It is made once, of hard links where it can be.
  static Result<BasicRoot> Ensure(const std::string& directory, const JailSpec& spec);

  std::string path;
  UniqueFd pin;
};

}  // namespace sandlot
