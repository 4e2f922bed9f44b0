// OpenSandbox's API through its own SDK, against the native API and, in its rig, against Docker.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureSandboxes(const Options& options);

}  // namespace sandlot::bench
