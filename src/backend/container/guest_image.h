// An image as engines get it: with one more layer, which has the agent and the runners.
#pragma once

#include "image/oci.h"

namespace sandlot {

// A run's /tmp counts towards its one disk limit. Where the engine cannot mount a part of that
// disk there, it is a link.
enum class Tmp : std::uint8_t { kDirectory, kLink };

// Its tag changes with the image and with every build of that layer.
Result<ImageExport> WithGuestLayer(const std::string& image, Tmp tmp);

// A tar of what a workspace's agent needs, for a container that outlives this release.
Result<std::string> AgentFiles();

}  // namespace sandlot
