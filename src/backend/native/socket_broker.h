// With basic isolation a sandbox shares the host's network, so it never has a real socket. Its
// filter passes each call to `socket` here, and it gets one that is joined to the proxy already.
#pragma once

#include "backend/run_backend.h"

namespace sandlot {

class SocketBroker {
 public:
  // With no `proxy`, the network is unreachable.
  SocketBroker(EventLoop& loop, UniqueFd calls, JobListener* proxy);

 private:
  void Answer();

  Watch calls_;
  JobListener* proxy_;
};

}  // namespace sandlot
