// What the workspace's processes use, as /proc shows it, which is the same on every back end.
#pragma once

#include "agent/file_request.h"

namespace sandlot::agent {

// {"cpu_cores", "cpu_ms", "memory_bytes"}: the first over a tenth of a second, which is how long
// this takes, and the last without what they share or have mapped from files.
Result<Json> MeasureUsage(const FileRequest& request);

}  // namespace sandlot::agent
