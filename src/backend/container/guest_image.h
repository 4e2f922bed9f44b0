// An image as engines get it: with one more layer, which has the agent and the runners.
#pragma once

#include "image/oci.h"

namespace sandlot {

// Its tag changes with the image and with every build of that layer.
Result<ImageExport> WithGuestLayer(const std::string& image);

}  // namespace sandlot
