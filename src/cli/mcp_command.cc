#include "cli/commands.h"

namespace sandlot {

Result<int> McpCommand(const Settings&, const McpCommandOptions&) { return 0; }

}  // namespace sandlot
