#include "api/ide/agent_proxy.h"

namespace sandlot {

Result<> AgentProxy::Check(const AgentProxyOptions&) { return {}; }
AgentProxy::AgentProxy(Router&, Router&, Storage&, WorkspaceService&, AgentProxyOptions) {}

}  // namespace sandlot
