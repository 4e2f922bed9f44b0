// Picks the handler for a request from its head alone, so that a refused body is never stored.
#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <vector>

#include "http/message.h"

namespace sandlot {

// Null if it has responded already. The operation is destroyed if the client hangs up.
using Handled = Result<std::unique_ptr<Operation>>;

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
};

class Router {
 public:
  // Add every route before the first request.
  void Add(Route route) { routes_.push_back(std::move(route)); }

  // Fills in the request's captures, caller and sink.
  std::expected<const Route*, HttpResponse> Resolve(HttpRequest& head) const;

 private:
  std::vector<Route> routes_;
};

}  // namespace sandlot
