// Runs, against every other way of running the same function in the same interpreter.
#pragma once

#include "measure.h"

namespace sandlot::bench {

// Docker takes part if DOCKER_HOST is set.
Result<> MeasureRuns(const Options& options);

}  // namespace sandlot::bench
