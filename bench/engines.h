// Runs and workspaces on an engine, against using that engine directly.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureDocker(const Options& options);
Result<> MeasureKubernetes(const Options& options);  // The cluster must have the image.

}  // namespace sandlot::bench
