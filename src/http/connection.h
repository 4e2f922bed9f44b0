// One client's connection: reads requests one at a time, hands them to their routes, writes the
// answers, and notices when the client leaves.
#pragma once

#include <memory>

#include "base/event_loop.h"
#include "http/router.h"

namespace sandlot {

class HttpConnection : public Operation {
 public:
  // `on_closed` must destroy the connection. It is called only from the event loop, never from
  // within these functions.
  static std::unique_ptr<HttpConnection> Serve(EventLoop& loop, UniqueFd socket,
                                               const Router& router, MiB max_body,
                                               Callback on_closed);

  // Makes the current request the last. False if there is none.
  virtual bool WindDown() = 0;

  // Abandons the request that is being handled, if any, and answers it with 503.
  virtual void Interrupt() = 0;
};

}  // namespace sandlot
