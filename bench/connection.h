// One kept-alive HTTP connection to the daemon, for one thread.
#pragma once

#include <string>

#include "base/json.h"
#include "http/client.h"

namespace sandlot::bench {

inline constexpr const char* kApiKey = "bench";

class Connection {
 public:
  explicit Connection(unsigned short port) : port_(port) {}

  // All fail unless the status is 200. The request's URL is only a path.
  Result<std::string> Fetch(ClientRequest request);
  Result<std::string> Get(const std::string& target) { return Fetch({.url = target}); }
  Result<Json> Post(const std::string& target, std::string_view body);

 private:
  unsigned short port_;
  HttpClient client_;
};

}  // namespace sandlot::bench
