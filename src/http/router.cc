#include "http/router.h"

#include <algorithm>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kAnySegment = "{}";
constexpr std::string_view kTheRest = "{...}";

bool Matches(std::string_view pattern, std::string_view path, std::vector<std::string>& captures) {
  captures.clear();
  for (std::size_t at = 0; (at = pattern.find(kAnySegment)) != std::string_view::npos;) {
    if (!path.starts_with(pattern.substr(0, at))) return false;
    const std::string_view segment = path.substr(at, path.find('/', at) - at);
    if (segment.empty()) return false;
    captures.push_back(PercentDecode(segment));
    path.remove_prefix(at + segment.size());
    pattern.remove_prefix(at + kAnySegment.size());
  }
  if (!pattern.ends_with(kTheRest)) return pattern == path;
  pattern.remove_suffix(kTheRest.size());
  if (!path.starts_with(pattern)) return false;
  captures.push_back(PercentDecode(path.substr(pattern.size())));
  return true;
}

Result<> Admit(const Route& route, HttpRequest& head) {
  if (route.authorize) TRY(route.authorize(head));
  if (!std::ranges::all_of(head.captures, IsUtf8)) return Invalid("the path is not UTF-8");
  if (route.open_sink) head.sink = TRY(route.open_sink(head));
  return {};
}

}  // namespace

std::expected<const Route*, HttpResponse> Router::Resolve(HttpRequest& head) const {
  std::string allowed;
  for (const Route& route : routes_) {
    if (route.is_for_host != nullptr && !route.is_for_host(head.Header("host"))) continue;
    if (!Matches(route.path, head.Path(), head.captures)) continue;
    if (route.method == head.method || route.method == "*" ||
        (route.method == "GET" && head.method == "HEAD")) {
      const Result<> admitted = Admit(route, head);
      if (!admitted) return std::unexpected(route.refuse(admitted.error()));
      return &route;
    }
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  const std::string path = Abbreviate(head.Path(), 200);
  if (allowed.empty()) {
    return std::unexpected(ErrorResponse({"there is no route " + path, ErrorKind::kNotFound}));
  }
  HttpResponse refusal =
      ErrorResponse({path + " takes only " + allowed, ErrorKind::kMethodNotAllowed});
  refusal.headers.emplace_back("Allow", allowed);
  return std::unexpected(std::move(refusal));
}

}  // namespace sandlot
