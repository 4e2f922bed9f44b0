// One kept-alive HTTP connection to the daemon, for one thread.
#pragma once

#include <memory>
#include <string>

#include "base/json.h"

namespace sandlot::bench {

inline constexpr const char* kApiKey = "bench";

class Connection {
 public:
  explicit Connection(unsigned short port);
  ~Connection();

  // Both fail unless the status is 200.
  Result<std::string> Get(const std::string& target);
  Result<Json> Post(const std::string& target, std::string_view body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandlot::bench
