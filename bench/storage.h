// What history and files cost, and how cost grows with size.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureStorage(const Options& options);

}  // namespace sandlot::bench
