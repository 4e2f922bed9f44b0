#include "api/preview/previews.h"

#include <fmt/core.h>

#include "api/preview/content_types.h"
#include "api/preview/file_relay.h"
#include "api/preview/port_relay.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/calls.h"

namespace sandlot {
namespace {

constexpr std::string_view kPrefix = "/p/";

const PreviewLink& LinkOf(const HttpRequest& request) {
  return std::any_cast<const PreviewLink&>(request.caller);
}

HttpResponse RedirectTo(std::string location) {
  return {.status = 307, .headers = {{"Location", std::move(location)}}, .content_type = ""};
}

// The query stays.
std::string WithFinalSlash(const HttpRequest& request) {
  const std::string_view path = request.Path();
  return fmt::format("./{}/{}", path.substr(path.rfind('/') + 1),
                     request.target.substr(path.size()));
}

// From the volume's top.
Result<std::string> FileFor(const PreviewLink& link, const std::string& below) {
  const auto outside = Fail("this link does not cover that path", ErrorKind::kForbidden);
  if (!link.is_directory)
    return below == link.path.substr(link.path.rfind('/') + 1) ? Result<std::string>(link.path)
                                                               : outside;
  const Result<std::string> normal = NormalizePath(fmt::format(
      "./{}/{}{}", link.path, below, below.empty() || below.ends_with('/') ? "index.html" : ""));
  return normal && !below.contains('\0') ? normal : outside;
}

// Pages of a port often ask for "/app.js", and so lose the link's prefix.
Handled FollowReferrer(const HttpRequest& request, Respond respond) {
  HttpResponse response =
      RedirectTo(fmt::format("{}{}{}", kPrefix, request.captures[0], request.target));
  response.headers.emplace_back("Cache-Control", "no-store");
  respond(std::move(response));
  return nullptr;
}

}  // namespace

Previews::Previews(Router& router, std::uint16_t port, PreviewOptions options, Storage& storage,
                   WorkspaceService& workspaces)
    : port_(port), options_(std::move(options)), storage_(storage), workspaces_(workspaces) {
  const auto authorize = std::bind_front(&Previews::Authorize, this);
  router.Add({.method = "*",
              .path = fmt::format("{}{{}}/{{...}}", kPrefix),
              .authorize = authorize,
              .open_sink = std::bind_front(&Previews::OpenSink, this),
              .handle = std::bind_front(&Previews::Serve, this)});
  router.Add({.method = "GET",
              .path = fmt::format("{}{{}}", kPrefix),
              .handle = [](const HttpRequest& request, Respond respond) -> Handled {
                respond(RedirectTo(WithFinalSlash(request)));
                return nullptr;
              }});
  if (options_.share_api_origin) return;
  router.Add({.method = "*",
              .path = "/{...}",
              .authorize = [this](HttpRequest& request) -> Result<> {
                const std::string_view referrer = request.Header("referer");
                const std::size_t at = referrer.find(kPrefix);
                const std::string_view rest =
                    referrer.substr(at == referrer.npos ? referrer.size() : at + kPrefix.size());
                request.captures = {std::string(rest.substr(0, rest.find('/')))};
                if (Authorize(request) && LinkOf(request).port != 0) return {};
                return Fail("there is no such preview", ErrorKind::kNotFound);
              },
              .handle = FollowReferrer});
}

std::string Previews::BaseUrl(std::string_view api_host) const {
  std::string base = options_.public_url;
  if (base.empty()) {
    Endpoint endpoint =
        Endpoint::Parse(api_host, 80).value_or(Endpoint{.host = "localhost", .port = port_});
    if (!options_.share_api_origin) endpoint.port = port_;
    base = "http://" + endpoint.Text();
  }
  if (base.ends_with('/')) base.pop_back();
  return base;
}

std::string Previews::UrlOf(const PreviewLink& link, std::string_view below,
                            std::string_view api_host) const {
  return fmt::format("{}{}{}/{}", BaseUrl(api_host), kPrefix, link.Token(storage_.vault().key()),
                     PercentEncode(below, "/"));
}

Result<> Previews::Authorize(HttpRequest& request) const {
  const PreviewLink link = TRY(PreviewLink::Open(storage_.vault().key(), request.captures[0]));
  if (link.port == 0 && request.method != "GET" && request.method != "HEAD") {
    return Fail("a preview of files takes only GET and HEAD", ErrorKind::kMethodNotAllowed);
  }
  const bool has_body = !request.Header("transfer-encoding").empty() ||
                        ParseNumber<std::uint64_t>(request.Header("content-length")) > 0;
  if (link.port == 0 && has_body) return Invalid("a preview of files takes no body");
  request.caller = link;
  return {};
}

Result<std::unique_ptr<Stream>> Previews::Call(const PreviewLink& link, const Json& call) const {
  return workspaces_.Call(TRY(storage_.projects().Get(link.project)), link.workspace, call);
}

Result<std::unique_ptr<BodySink>> Previews::OpenSink(const HttpRequest& request) const {
  const PreviewLink& link = LinkOf(request);
  if (link.port == 0) return nullptr;
  return BeginPortRelay(
      TRY(Call(link, DialCall(link.port))), request,
      {.port = link.port,
       .prefix = request.target.substr(0, request.target.find('/', kPrefix.size())),
       .hides_credentials = options_.share_api_origin});
}

Handled Previews::Serve(HttpRequest request, Respond respond) const {
  const bool is_port = LinkOf(request).port != 0;
  Respond guarded = [is_port, is_shared = options_.share_api_origin,
                     respond = std::move(respond)](Result<HttpResponse> response) mutable {
    if (response && !is_port) {
      response->headers.insert(response->headers.end(), {{"Cache-Control", "private, no-cache"},
                                                         {"Referrer-Policy", "no-referrer"},
                                                         {"Access-Control-Allow-Origin", "*"}});
    }
    // Its scripts then get an origin of their own, and nothing of the API's.
    if (response && is_shared)
      response->headers.emplace_back("Content-Security-Policy", kGuestPagePolicy);
    respond(std::move(response));
  };
  return is_port ? FinishPortRelay(std::move(request), std::move(guarded))
                 : ServeFile(std::move(request), std::move(guarded));
}

Handled Previews::ServeFile(HttpRequest request, Respond respond) const {
  const PreviewLink link = LinkOf(request);
  const std::string path = TRY(FileFor(link, request.captures[1]));
  JsonWriter call;
  call.BeginObject().Member("call", "read").Member("path", "/" + path).Member("within", link.path);
  std::unique_ptr<Stream> stream = TRY(Call(link, call.EndObject().TakeJson()));
  // The reader is not told where in the workspace it is.
  const auto otherwise =
      [may_redirect = link.is_directory && !request.Path().ends_with('/'),
       location = WithFinalSlash(request)](const Result<Json>& result) -> Result<HttpResponse> {
    if (result && may_redirect) return RedirectTo(location);
    using enum ErrorKind;
    const ErrorKind kind = result ? kNotFound : result.error().kind;
    if (kind == kForbidden) return Fail("this link does not cover that path", kForbidden);
    if (kind == kNotFound || kind == kConflict || kind == kInvalidRequest)
      return Fail("there is no such file", kNotFound);
    return Fail("the workspace cannot be read now", kind);
  };
  Download download{.name = path.substr(path.rfind('/') + 1), .shown_as = ContentTypeOf(path)};
  return RespondWithFile(std::move(stream), std::move(request), std::move(download),
                         std::move(respond), otherwise);
}

}  // namespace sandlot
