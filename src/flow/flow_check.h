// Finds what is wrong with a flow before any of it runs: cycles, references to nothing, types that
// do not fit, and inputs, files or secrets that are missing.
#pragma once

#include <set>
#include <vector>

#include "flow/flow.h"
#include "project/storage.h"

namespace sandlot {

// For each node, the nodes that it reads from.
using Dependencies = std::vector<std::set<std::size_t>>;

// Blocks. The error lists every problem, one to a line.
Result<Dependencies> CheckFlow(const Flow& flow, const RunLimits& limits, const Storage& storage);

}  // namespace sandlot
