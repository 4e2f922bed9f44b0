// What the back end for Lambda adds to the provider's own time, with a second daemon as Lambda.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureLambda(const Options& options);

}  // namespace sandlot::bench
