// The tool read_file.
#pragma once

#include "api/mcp/tool.h"

namespace sandlot {

Result<> ReadForModel(ToolCall& call);

}  // namespace sandlot
