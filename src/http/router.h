// Picks the handler for a request from its head alone, so that a refused body is never stored.
#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <vector>

#include "base/units.h"
#include "http/message.h"

namespace sandlot {

// Null if it has responded already. The operation is destroyed if the client hangs up.
using Handled = Result<std::unique_ptr<Operation>>;

struct BodyLimit {
  MiB size;  // 0 for the server's.
  std::string_view setting = "limits.request_mib";
};

struct Route {
  std::string method;  // Or "*" for any.
  std::string path;    // A segment "{}" stands for any one, and a last "{...}" for all the rest.
  // Sees no body, and fills in the caller. A route without one is open to anyone, and takes no
  // body.
  std::function<Result<>(HttpRequest&)> authorize;
  // For a body that is not to be held in memory. The sink sets its own limit, and may be null.
  std::function<Result<std::unique_ptr<BodySink>>(const HttpRequest&)> open_sink;
  // Either responds, now or later, or returns an error.
  std::function<Handled(HttpRequest, Respond)> handle;
  // These two are for a route of another protocol, in place of ours.
  std::function<HttpResponse(const Error&)> refuse = ErrorResponse;
  BodyLimit max_body;
  // If set, it is only for the hosts that this accepts, and there it goes before all other routes.
  bool (*is_for_host)(std::string_view) = nullptr;
};

// The handler of a route whose answer does not depend on the request.
inline auto Always(std::function<HttpResponse()> answer) {
  return [answer = std::move(answer)](const HttpRequest&, Respond respond) -> Handled {
    respond(answer());
    return nullptr;
  };
}

class Router {
 public:
  // Add every route before the first request.
  void Add(Route route) {
    routes_.insert(route.is_for_host != nullptr ? routes_.begin() : routes_.end(),
                   std::move(route));
  }

  // Fills in the request's captures, caller and sink.
  std::expected<const Route*, HttpResponse> Resolve(HttpRequest& head) const;

  const std::vector<Route>& routes() const { return routes_; }

 private:
  std::vector<Route> routes_;
};

}  // namespace sandlot
