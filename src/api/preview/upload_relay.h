// Passes a request's body to an agent. A file appears only if the body ends; if the client leaves
// first, the agent drops its draft.
#pragma once

#include "channel/stream.h"
#include "http/message.h"

namespace sandlot {

// For the calls `write` and `unpack`. The route gives the sink back to the second function, and
// gets the stream, on which the result is to come.
std::unique_ptr<BodySink> BeginUploadRelay(std::unique_ptr<Stream> stream);
Result<std::unique_ptr<Stream>> FinishUploadRelay(HttpRequest& request);

}  // namespace sandlot
