// MCP's methods, in the revision that has no handshake and in the earlier ones that do. Either way
// a request stands alone, so any replica can answer it.
#pragma once

#include <map>

#include "api/mcp/tool.h"

namespace sandlot {

enum class RpcError : std::int16_t {
  kParse = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternal = -32603,
  kHeaderMismatch = -32020,
  kUnsupportedVersion = -32022,
};

struct RpcReply {
  unsigned status = 200;
  std::string json;  // Empty if nothing is to be said, as to a notification.
};

RpcReply RpcFailure(unsigned status, const Json& id, RpcError code, std::string_view message,
                    const Json& data = {});

class McpProtocol {
 public:
  using Replied = std::move_only_function<void(RpcReply)>;

  McpProtocol(WorkspaceService& workspaces, const Previews& previews);

  // Never calls back before it returns. A call that the client cancels gets an empty reply.
  std::unique_ptr<Operation> Take(const Json& message, const McpCaller& caller,
                                  const HttpHeaders& headers, Replied done);

 private:
  class Cancellable;
  struct Request;
  // No more than this tells one client's requests from another's.
  using CallKey = std::tuple<WorkspaceIdentity, std::string, std::string, std::string>;

  RpcReply Answer(const Request& request) const;
  std::unique_ptr<Operation> CallTool(const Request& request, const Tool& tool, Replied done);
  void Cancel(const CallKey& key);

  WorkspaceService& workspaces_;
  const Previews& previews_;
  std::vector<Tool> tools_;
  std::multimap<CallKey, Cancellable*> calls_;
};

}  // namespace sandlot
