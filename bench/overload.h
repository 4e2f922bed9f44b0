// What is served while ten times as much is offered, when the CPU is what limits the daemon.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureOverload(const Options& options);

}  // namespace sandlot::bench
