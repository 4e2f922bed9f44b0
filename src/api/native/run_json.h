// Runs as the native API writes them; see docs/api.md.
#pragma once

#include <string>

#include "base/result.h"
#include "run/run.h"

namespace sandlot {

Result<RunRequest> ParseRunRequest(std::string body, std::size_t max_depth);
std::string WriteRunReport(const RunReport& report);

}  // namespace sandlot
