// Workspaces, beside runc on the same image.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureWorkspaces(const Options& options);

}  // namespace sandlot::bench
