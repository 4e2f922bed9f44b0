#include "http/router.h"

#include "base/text.h"

namespace sandlot {

std::expected<const Route*, HttpResponse> Router::Resolve(const HttpRequest& head) const {
  std::string allowed;
  for (const Route& route : routes_) {
    if (route.path != head.path) continue;
    if (route.method == head.method || (route.method == "GET" && head.method == "HEAD")) {
      const Result<> authorized = route.authorize ? route.authorize(head) : Result<>();
      if (!authorized) return std::unexpected(ErrorResponse(authorized.error()));
      return &route;
    }
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  if (allowed.empty()) {
    return std::unexpected(
        ErrorResponse({"there is no route " + Abbreviate(head.path, 200), ErrorKind::kNotFound}));
  }
  HttpResponse refusal =
      ErrorResponse({head.path + " takes only " + allowed, ErrorKind::kMethodNotAllowed});
  refusal.headers.emplace_back("Allow", allowed);
  return std::unexpected(std::move(refusal));
}

}  // namespace sandlot
