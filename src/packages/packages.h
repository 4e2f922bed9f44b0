// The operator's extra packages, as a layer on an image. They are installed in a sandbox, once.
#pragma once

#include <string>
#include <vector>

#include "egress/policy.h"
#include "image/image.h"

namespace sandlot {

// The settings in the section `packages`; see docs/images.md.
struct PackageOptions {
  bool empty() const { return apt.empty() && pip.empty() && npm.empty(); }

  std::vector<std::string> apt;
  std::vector<std::string> pip;
  std::vector<std::string> npm;
  std::string directory;
  bool offline = false;
  std::string pip_index;
  std::string npm_registry;
  Seconds timeout{1800};
  MiB memory{4096};
};

struct LayerPlan {
  ImageOptions image;
  PackageOptions packages;
  NetworkOptions network;
  std::uint32_t first_host_id = 0;
};

// Where the image with the packages is, or would be.
Result<std::string> LayeredImagePath(const LayerPlan& plan);

// Builds whatever of it is missing, with progress on stderr, and returns its path. A failure
// changes no image. Forks, so the caller must have one thread.
Result<std::string> EnsureLayeredImage(const LayerPlan& plan);

}  // namespace sandlot
