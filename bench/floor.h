// The floor: Sandlot's own warm interpreter and runner, forked for each job, with no sandbox, no
// daemon and no HTTP.
#pragma once

#include "contenders.h"

namespace sandlot::bench {

// The server is there for as long as a copy of the client is. Unlike others, it suits any thread.
Result<Client> FloorClient(const Workload& workload, const std::string& image,
                           const std::string& scratch);

}  // namespace sandlot::bench
