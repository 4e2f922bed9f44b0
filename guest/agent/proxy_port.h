// The proxy's port, in a sandbox whose network the daemon cannot reach into.
#pragma once

#include <list>
#include <optional>

#include "agent/agent.h"

namespace sandlot::agent {

class ProxyPort {
 public:
  explicit ProxyPort(EventLoop& loop, const char* address = "127.0.0.1")
      : loop_(loop), address_(address) {}

  // The `accept` of channel/container.h. The first one opens the port.
  Call Accept(const Json& request, Stream& stream);

 private:
  class Connection;

  void AcceptNext();

  EventLoop& loop_;
  const char* address_;
  std::optional<Watch> listener_;
  std::list<Connection*> waiting_;
};

}  // namespace sandlot::agent
