// Archiving and restoring a workspace, beside tar piped through zstd.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureArchives(const Options& options);

}  // namespace sandlot::bench
