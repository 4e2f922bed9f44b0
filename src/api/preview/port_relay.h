// Passes one HTTP request to a server in a workspace, and its answer back; after status 101, all
// that follows in both directions.
#pragma once

#include "channel/stream.h"
#include "http/router.h"

namespace sandlot {

struct PortTarget {
  std::uint16_t port = 0;
  std::string prefix;  // Of the request's path, without a final slash. The server does not see it.
  bool hides_credentials = false;
};

Json DialCall(std::uint16_t port);

// `stream` is such a call. The route gives the sink back to the second function.
std::unique_ptr<BodySink> BeginPortRelay(std::unique_ptr<Stream> stream, const HttpRequest& head,
                                         PortTarget target);
Handled FinishPortRelay(HttpRequest request, Respond respond);

}  // namespace sandlot
