// The doors for FastGPT and Dify, against the native API of the same daemon.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureDoors(const Options& options);

}  // namespace sandlot::bench
