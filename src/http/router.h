// Picks the handler for a request from its head alone, so that a refused body is never stored.
#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <vector>

#include "base/event_loop.h"
#include "http/message.h"

namespace sandlot {

struct Route {
  std::string method;
  std::string path;
  // Sees no body. A route without one is open to anyone, and takes no body.
  std::function<Result<>(const HttpRequest&)> authorize;
  // May respond at once and return null. The operation is destroyed if the client hangs up.
  std::function<std::unique_ptr<Operation>(HttpRequest, Respond)> handle;
};

class Router {
 public:
  // Add every route before the first request.
  void Add(Route route) { routes_.push_back(std::move(route)); }

  std::expected<const Route*, HttpResponse> Resolve(const HttpRequest& head) const;

 private:
  std::vector<Route> routes_;
};

}  // namespace sandlot
