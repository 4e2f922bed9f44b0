// Serves what guests have made, to whoever has a link, and makes those links.
#pragma once

#include "api/preview/link.h"
#include "http/router.h"
#include "workspace/workspace_service.h"

namespace sandlot {

// The settings in the section `previews`.
struct PreviewOptions {
  std::string listen;  // By default any port of the API's host.
  std::string public_url;
  bool share_api_origin = false;
  Seconds ttl{3600};
  Seconds max_ttl{86400};
};

class Previews {
 public:
  // `port` is that of the listener whose router gets the routes.
  Previews(Router& router, std::uint16_t port, PreviewOptions options, Storage& storage,
           WorkspaceService& workspaces);

  // `api_host` is the Host header of the request that asked for it. `below` is not encoded.
  std::string UrlOf(const PreviewLink& link, std::string_view below,
                    std::string_view api_host) const;

  // What each such URL starts with.
  std::string BaseUrl(std::string_view api_host) const;

  const PreviewOptions& options() const { return options_; }

 private:
  Result<> Authorize(HttpRequest& request) const;
  Result<std::unique_ptr<Stream>> Call(const PreviewLink& link, const Json& call) const;
  Result<std::unique_ptr<BodySink>> OpenSink(const HttpRequest& request) const;
  Handled Serve(HttpRequest request, Respond respond) const;
  Handled ServeFile(HttpRequest request, Respond respond) const;

  std::uint16_t port_;
  PreviewOptions options_;
  Storage& storage_;
  WorkspaceService& workspaces_;
};

}  // namespace sandlot
