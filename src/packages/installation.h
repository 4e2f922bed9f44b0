// One installation, seen from outside its jail. Only tar streams cross: a copy of the image and the
// local packages go in, and a layer of what changed comes out.
#pragma once

#include <string>

#include "packages/packages.h"

namespace sandlot {

// Applies the layer to `root`, a linked copy of `base`.
Result<> Install(const LayerPlan& plan, const std::string& base, const std::string& root);

}  // namespace sandlot
