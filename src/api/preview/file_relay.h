// Answers a GET with a file that an agent reads, or with the range of it that was asked for.
#pragma once

#include "channel/stream.h"
#include "http/download.h"
#include "http/router.h"

namespace sandlot {

// For the calls `read` and `log`. `download` has all but the size and the version. `otherwise`
// makes the answer if the call ends without a file.
using Otherwise = std::function<Result<HttpResponse>(const Result<Json>&)>;
std::unique_ptr<Operation> RespondWithFile(std::unique_ptr<Stream> stream, HttpRequest request,
                                           Download download, Respond respond,
                                           const Otherwise& otherwise = nullptr);

}  // namespace sandlot
