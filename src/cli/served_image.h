// Which image a daemon serves. Its data directory remembers the last one that worked, so that a
// package which fails to install costs the new packages and not the service.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/settings.h"
#include "image/catalog.h"

namespace sandlot {

struct ServedImage {
  // Builds it if need be.
  static Result<ServedImage> Choose(const Settings& settings);

  // Once it has run code. Needs no privilege.
  void Remember() const;

  // {"id", "packages_error"?}
  Json Describe() const;

  std::string path;
  ImageEntry entry;
  std::string packages_error;
  UniqueFd memory;
};

// The configured image, for a command. If it must be built, this says so on stderr first.
Result<std::string> EnsureImageAloud(const Settings& settings);

// Empty if there is none.
std::string LastServedImage(const Settings& settings);

}  // namespace sandlot
