// Runs on the Docker back end, beside `docker run` on the same engine and image.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureDocker(const Options& options);

}  // namespace sandlot::bench
