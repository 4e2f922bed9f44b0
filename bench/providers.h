// What the adapter of a provider of workspaces adds to a command. A second daemon is the provider.
#pragma once

#include "measure.h"

namespace sandlot::bench {

Result<> MeasureProviders(const Options& options);

}  // namespace sandlot::bench
