#include "api/mcp/mcp_api.h"

namespace sandlot {

McpApi::McpApi(Router&, Storage&, WorkspaceService&, const Previews&, std::string) {}

}  // namespace sandlot
