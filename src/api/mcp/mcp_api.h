// The Model Context Protocol, over streamable HTTP.
#pragma once

#include "api/mcp/protocol.h"
#include "http/router.h"
#include "project/storage.h"

namespace sandlot {

class McpApi {
 public:
  // `api_key` opens the default project.
  McpApi(Router& router, Storage& storage, WorkspaceService& workspaces, const Previews& previews,
         std::string api_key);

 private:
  Result<> Authorize(HttpRequest& request) const;
  Handled Post(HttpRequest request, Respond respond);

  Storage& storage_;
  EventLoop& loop_;
  std::string api_key_;
  McpProtocol protocol_;
};

}  // namespace sandlot
