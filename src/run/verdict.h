// Decides what became of a run from what its sandbox left behind. Nothing in that is trusted.
#pragma once

#include "backend/run_backend.h"
#include "run/run.h"

namespace sandlot {

// Fills in everything but the id.
RunReport Judge(const RunRequest& request, const RunLimits& limits, Execution execution);

}  // namespace sandlot
