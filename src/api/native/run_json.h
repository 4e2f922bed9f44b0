// Runs and flows as the native API spells them; see docs/api.md.
#pragma once

#include <functional>
#include <string>

#include "flow/flow.h"

namespace sandlot {

// `envelope` is how many levels lie above the values that limits.nesting_depth is about.
Result<Json> ParseBody(std::string body, const RunLimits& limits, std::size_t envelope);

Result<RunRequest> ParseRunRequest(std::string body, const RunLimits& limits,
                                   const Project& project);

// `read_code` serves a node's `code_file`, which is unknown without it.
using ReadCode = std::function<Result<std::string>(const std::string& path)>;
Result<Flow> ParseFlow(std::string body, const RunLimits& limits, const Project& project,
                       const ReadCode& read_code = nullptr);

std::string WriteRunReport(const RunReport& report);
std::string WriteFlowReport(const FlowReport& report);

}  // namespace sandlot
