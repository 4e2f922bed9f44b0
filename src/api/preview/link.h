// What a preview's URL grants. It is sealed into the URL itself, so nothing is stored.
#pragma once

#include <string>

#include "base/result.h"
#include "base/wall_time.h"

namespace sandlot {

struct PreviewLink {
  // Fails with kForbidden if it is altered or has expired.
  static Result<PreviewLink> Open(std::string_view key, std::string_view token);
  std::string Token(std::string_view key) const;

  std::string project;
  std::string workspace;
  std::string path;  // From the volume's top, and without links.
  bool is_directory = false;
  std::uint16_t port = 0;  // In place of those two, unless it is 0.
  WallTime expires_at;
};

}  // namespace sandlot
