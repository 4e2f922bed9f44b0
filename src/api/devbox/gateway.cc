#include "api/devbox/gateway.h"

#include <fmt/core.h>

#include "api/preview/port_relay.h"
#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "egress/proxy.h"

namespace sandlot {
namespace {

constexpr std::string_view kGatewayPrefix = "devbox-";
constexpr std::string_view kGatewayDomain = ".invalid";  // So nothing ever looks it up.
constexpr Seconds kGatewayTokenLife{600};                // It outlasts a revoked key by no more.

struct GatewayCall {
  Project project;
  std::string workspace;
  std::uint16_t port = 0;
};

bool IsGatewayHost(std::string_view host) {
  return host.starts_with(kGatewayPrefix) && host.ends_with(kGatewayDomain);
}

std::string TokenContext(const std::string& workspace) { return "devbox gateway " + workspace; }

Result<> AdmitToGateway(const Storage& storage, HttpRequest& request) {
  std::string_view host = request.Header("host");
  host.remove_suffix(kGatewayDomain.size());
  const std::vector<std::string_view> parts = Split(host, '-');
  const std::uint16_t port =
      parts.size() == 3 ? ParseNumber<std::uint16_t>(parts[2]).value_or(0) : 0;
  if (port == 0 || port == kProxyPort) return Invalid("the host names no port of a devbox");
  const std::string workspace = fmt::format("{}{}", kWorkspaceIdPrefix, parts[1]);
  const std::string sealed = FromBase64Url(request.BearerToken().value_or("")).value_or("");
  const std::string grant =
      Unseal(storage.vault().key(), TokenContext(workspace), sealed).value_or("");
  const std::size_t space = grant.find(' ');
  if (ParseTime(grant.substr(0, space)).value_or(WallTime()) <= Now())
    return Fail("send this devbox's gateway.token as a bearer token", ErrorKind::kUnauthorized);
  request.caller =
      GatewayCall{TRY(storage.projects().Get(grant.substr(space + 1))), workspace, port};
  return {};
}

Result<std::unique_ptr<BodySink>> BeginGatewayRelay(WorkspaceService& workspaces,
                                                    const HttpRequest& request) {
  const auto& call = std::any_cast<const GatewayCall&>(request.caller);
  return BeginPortRelay(TRY(workspaces.Call(call.project, call.workspace, DialCall(call.port))),
                        request, {.port = call.port, .hides_credentials = true});
}

}  // namespace

Json DescribeGateway(const Storage& storage, const WorkspaceRecord& record) {
  const std::string id = record.id.substr(kWorkspaceIdPrefix.size());
  const std::string grant =
      fmt::format("{} {}", FormatTime(Later(Now(), kGatewayTokenLife)), record.identity.project);
  JsonWriter json;
  // Our own sandbox proxy takes nothing but the id from it.
  json.BeginObject().Member("url", fmt::format("http://sandlot-gateway{}/{}", kGatewayDomain, id));
  json.Member("token", Base64Url(Seal(storage.vault().key(), TokenContext(record.id), grant)));
  return json.Member("uniqueID", id).EndObject().TakeJson();
}

void AddGatewayRoute(Router& router, Storage& storage, WorkspaceService& workspaces) {
  router.Add({.method = "*",
              .path = "/{...}",
              .authorize = std::bind_front(AdmitToGateway, std::cref(storage)),
              .open_sink = std::bind_front(BeginGatewayRelay, std::ref(workspaces)),
              .handle = FinishPortRelay,
              .is_for_host = IsGatewayHost});
}

}  // namespace sandlot
