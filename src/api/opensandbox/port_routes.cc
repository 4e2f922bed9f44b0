#include <fmt/core.h>

#include "api/opensandbox/sandbox_door.h"
#include "api/preview/content_types.h"
#include "api/preview/port_relay.h"
#include "api/provider/requests.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "egress/proxy.h"

namespace sandlot {
namespace {

Result<std::uint16_t> PortOf(const HttpRequest& request) {
  const std::uint16_t port = ParseNumber<std::uint16_t>(request.captures[1]).value_or(0);
  if (port == kProxyPort) return Invalid(fmt::format("port {} is the sandbox's way out", port));
  if (port == 0) return Invalid("the port must be a number from 1 to 65535");
  return port;
}

bool IsServedByUs(std::uint16_t port) { return port == kExecdPort || port == kEgressPort; }

// It needs no key, so it is a preview's link.
Result<std::string> SignedEndpoint(const SandboxDoor& door, const HttpRequest& request,
                                   std::uint16_t port) {
  if (IsServedByUs(port))
    return Fail("execd and the egress API always need the key", ErrorKind::kUnsupported);
  const Seconds most = door.previews().options().max_ttl;
  const Seconds life = Seconds(TRY(QueryCount(request, "expires", 0))) - Now().time_since_epoch();
  if (life <= Seconds() || life > most) {
    return Invalid(
        fmt::format("expires must be a Unix time within the next {:g} s (previews.max_ttl_seconds)",
                    most.count()));
  }
  const PreviewLink link{.project = SandboxCaller(request).name,
                         .workspace = request.captures[0],
                         .port = port,
                         .expires_at = Later(Now(), life)};
  const std::string url = door.previews().UrlOf(link, "", request.Header("host"));
  const std::size_t start = url.find("://") + 3;
  return url.substr(start, url.size() - start - 1);
}

// Behind a reverse proxy that gives the API a prefix, the endpoint needs it too.
std::string ProxyEndpoint(const HttpRequest& request, std::uint16_t port) {
  std::string_view prefix = request.Header("x-forwarded-prefix");
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  return ToUtf8(fmt::format("{}{}/sandboxes/{}/proxy/{}", request.Header("host"), prefix,
                            request.captures[0], port));
}

Handled GetEndpoint(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  TRY(door.SandboxOf(request));
  const std::uint16_t port = TRY(PortOf(request));
  const std::string endpoint = QueryValue(request, "expires").empty()
                                   ? ProxyEndpoint(request, port)
                                   : TRY(SignedEndpoint(door, request, port));
  return Reply(
      respond,
      {.body = JsonWriter().BeginObject().Member("endpoint", endpoint).EndObject().Take()});
}

Result<std::unique_ptr<BodySink>> BeginProxying(const SandboxDoor& door,
                                                const HttpRequest& request) {
  const std::uint16_t port = TRY(PortOf(request));
  if (IsServedByUs(port))
    return Fail("Sandlot has no such route of execd or the egress API", ErrorKind::kUnsupported);
  constexpr std::string_view kMark = "/proxy/";
  const std::size_t end =
      request.target.find_first_of("/?", request.target.find(kMark) + kMark.size());
  const std::string prefix = request.target.substr(0, end);
  const std::string rest = request.target.substr(prefix.size());
  const HttpRequest head{.method = request.method,
                         .target = prefix + (rest.starts_with('/') ? "" : "/") + rest,
                         .headers = request.headers};
  return BeginPortRelay(TRY(door.Call(request, DialCall(port))), head,
                        {.port = port, .prefix = prefix, .hides_credentials = true});
}

// No browser sends the key by itself. Even so, what a guest wrote does not get the API's origin.
Handled FinishProxying(HttpRequest request, Respond respond) {
  return FinishPortRelay(
      std::move(request), [respond = std::move(respond)](Result<HttpResponse> response) mutable {
        if (response) response->headers.emplace_back("Content-Security-Policy", kGuestPagePolicy);
        respond(std::move(response));
      });
}

}  // namespace

void AddPortRoutes(SandboxDoor& door) {
  door.Add("GET", "/sandboxes/{}/endpoints/{}", GetEndpoint);
  for (const char* rest : {"", "/{...}"}) {
    door.AddInside("{}", {.method = "*",
                          .path = rest,
                          .open_sink = std::bind_front(BeginProxying, std::cref(door)),
                          .handle = FinishProxying});
  }
}

}  // namespace sandlot
