#include "api/ide/agent_proxy.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/ide/session_preview.h"
#include "api/ide/visit.h"
#include "api/preview/content_types.h"
#include "egress/policy.h"

namespace sandlot {
namespace {

constexpr std::size_t kShortestSecret = 32;

bool IsBaseUrl(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) return false;
  url.remove_prefix(url.find("//") + 2);
  const auto is_stray = [](unsigned char c) { return c <= ' ' || c == '?' || c == '#'; };
  return Endpoint::Parse(url.substr(0, url.find('/')), 80) && std::ranges::none_of(url, is_stray);
}

HttpResponse AsPreview(bool shares_api_origin, HttpResponse response) {
  HttpHeaders& headers = response.headers;
  headers.emplace_back("Cache-Control", "private, no-store");
  headers.emplace_back("Referrer-Policy", "no-referrer");
  if (FindHeader(headers, "x-content-type-options").empty())
    headers.emplace_back("X-Content-Type-Options", "nosniff");
  // Its scripts then get an origin of their own, from which they still read the page's files.
  if (shares_api_origin) {
    headers.emplace_back("Content-Security-Policy", kGuestPagePolicy);
    headers.emplace_back("Access-Control-Allow-Origin", "*");
  }
  return response;
}

}  // namespace

Result<> AgentProxy::Check(const AgentProxyOptions& options) {
  if (options.app_url.empty() && options.secret.empty()) return {};
  if (options.app_url.empty()) return Invalid("agent_proxy.secret needs agent_proxy.app_url");
  if (!IsBaseUrl(options.app_url))
    return Invalid("agent_proxy.app_url must be FastGPT's address, such as http://fastgpt:3000");
  if (options.secret.size() < kShortestSecret ||
      std::ranges::any_of(options.secret, [](unsigned char c) { return c < ' '; })) {
    return Invalid(fmt::format(
        "agent_proxy.secret must be FastGPT's AGENT_SANDBOX_PROXY_SECRET: {} characters or more, "
        "on one line",
        kShortestSecret));
  }
  return {};
}

AgentProxy::AgentProxy(Router& router, Router& preview_router, Storage& storage,
                       WorkspaceService& workspaces, AgentProxyOptions options)
    : context_(storage, workspaces, std::move(options)), sessions_(context_) {
  const bool shares_api_origin = &preview_router == &router;
  AddSocketRoutes(router);
  AddPreviewRoute(preview_router, shares_api_origin);
  if (shares_api_origin) return;
  AddSocketRoutes(preview_router);
  // Otherwise that path is left to the pages of ports, which often ask for it.
  if (!CheckIsOn()) return;
  preview_router.Add(
      {.method = "GET",
       .path = "/health",
       .handle = Always([] { return HttpResponse{.body = "OK", .content_type = "text/plain"}; })});
}

Result<> AgentProxy::CheckIsOn() const {
  if (!context_.options.app_url.empty()) return {};
  return Fail("FastGPT's sandbox proxy is off; set agent_proxy.app_url and agent_proxy.secret",
              ErrorKind::kNotFound);
}

void AgentProxy::AddSocketRoutes(Router& router) {
  for (const std::string_view channel : {ide::kFsChannel, ide::kTerminalChannel}) {
    router.Add({.method = "GET",
                .path = fmt::format("/{}", channel),
                .handle = [this, channel](const HttpRequest& request, Respond respond) -> Handled {
                  TRY(CheckIsOn());
                  return ide::BeginVisit(context_, channel, request, std::move(respond));
                }});
  }
}

void AgentProxy::AddPreviewRoute(Router& router, bool shares_api_origin) {
  const auto dress = std::bind_front(AsPreview, shares_api_origin);
  const auto serve = [this, dress](HttpRequest request, Respond respond) -> Handled {
    TRY(CheckIsOn());
    return ide::ServePreview(
        context_, sessions_, std::move(request),
        [dress, respond = std::move(respond)](Result<HttpResponse> response) mutable {
          if (response) response = dress(*std::move(response));
          respond(std::move(response));
        });
  };
  router.Add({.method = "GET",
              .path = "/preview/{}/{}/{...}",
              .handle = serve,
              .refuse = [dress](const Error& error) { return dress(ErrorResponse(error)); }});
}

}  // namespace sandlot
