#include "api/console/console_routes.h"

#include <fmt/core.h>

#include <map>

#include "base/crypto.h"
#include "base/embedded_file.h"
#include "base/text.h"

namespace sandlot {

std::vector<EmbeddedFile> ConsoleFiles();

namespace {

struct Asset {
  std::string_view type;
  std::string_view plain;
  std::string_view compressed;
  std::string tag;
};

std::string_view TypeOfAsset(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/plain; charset=utf-8";
}

bool AcceptsGzip(const HttpRequest& request) {
  const std::string accepted = ReplaceAll(AsciiLower(request.Header("accept-encoding")), " ", "");
  for (const std::string_view coding : Split(accepted, ',')) {
    if (coding == "gzip") return true;
    if (coding.starts_with("gzip;q=")) return ParseNumber<double>(coding.substr(7)) > 0;
  }
  return false;
}

Handled ServeAsset(const Asset& asset, const HttpRequest& request, Respond respond) {
  HttpResponse response{.headers = {{"ETag", "W/" + asset.tag},
                                    {"Cache-Control", "no-cache"},
                                    {"Vary", "Accept-Encoding"},
                                    {"X-Content-Type-Options", "nosniff"}},
                        .content_type = asset.type};
  if (request.Header("if-none-match").contains(asset.tag)) {
    response.status = 304;
  } else if (AcceptsGzip(request)) {
    response.headers.emplace_back("Content-Encoding", "gzip");
    response.body = asset.compressed;
  } else {
    response.body = asset.plain;
  }
  respond(std::move(response));
  return nullptr;
}

// A policy has no way to spell some hosts, such as an IPv6 address, so they are known by their
// port. That also keeps whatever else the header Host may hold out of the policy.
std::string FrameSource(std::string_view url) {
  const bool is_secure = AsciiLower(url).starts_with("https://");
  if (const std::size_t at = url.find("://"); at != url.npos) url.remove_prefix(at + 3);
  const auto endpoint = Endpoint::Parse(url.substr(0, url.find('/')), is_secure ? 443 : 80);
  if (!endpoint) return "'none'";
  return fmt::format("{}://{}:{}", is_secure ? "https" : "http",
                     IsPlainName(endpoint->host, "-.", 255) ? endpoint->host : "*", endpoint->port);
}

Handled ServePage(std::string_view page, const Previews& previews, const HttpRequest& request,
                  Respond respond) {
  // The editor and the terminal make style elements as they go.
  const std::string nonce = RandomHex(16);
  std::string policy = fmt::format(
      "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; connect-src 'self'; "
      "img-src 'self' blob: data:; frame-src {}; base-uri 'none'; form-action 'none'; "
      "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
      nonce, FrameSource(previews.BaseUrl(request.Header("host"))));
  respond(HttpResponse{.body = ReplaceAll(page, "%NONCE%", nonce),
                       .headers = {{"Content-Security-Policy", std::move(policy)},
                                   {"Cache-Control", "no-store"},
                                   {"Referrer-Policy", "no-referrer"},
                                   {"X-Content-Type-Options", "nosniff"}},
                       .content_type = "text/html; charset=utf-8"});
  return nullptr;
}

}  // namespace

void AddConsoleRoutes(Router& router, const Previews& previews) {
  std::map<std::string, std::string_view> files;
  for (const auto& [name, content] : ConsoleFiles()) files.emplace(name, content);
  router.Add({.method = "GET",
              .path = "/",
              .handle = std::bind_front(ServePage, files.at("index.html"), std::cref(previews))});
  for (const auto& [name, content] : files) {
    const auto compressed = files.find(name + ".gz");
    if (compressed == files.end()) continue;
    Asset asset{.type = TypeOfAsset(name),
                .plain = content,
                .compressed = compressed->second,
                .tag = fmt::format("\"{:.32}\"", Sha256Hex(compressed->second))};
    router.Add({.method = "GET",
                .path = "/console/" + name,
                .handle = std::bind_front(ServeAsset, std::move(asset))});
  }
}

}  // namespace sandlot
