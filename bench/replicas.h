// What a replica on PostgreSQL costs, for docs/scaling.md. It needs tests/rigs/with-stores.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureReplicas(const Options& options);

}  // namespace sandlot::bench
