// A data directory as one file, and back. Both need the privileges that the daemon starts with,
// and the daemon itself takes no part.
//
// A backup has the records of one moment. From before that until its end nothing is really
// removed, so it finds every blob and disk that they name. To a restored daemon, that moment looks
// like a crash.
#pragma once

#include <string>

#include "base/json.h"
#include "base/result.h"

namespace sandlot {

// Each gives the backup's summary:
// {"created_at", "blobs", "disks", "elsewhere": [DISK], "missing": [{"name", "cause"}]}

// Writes to `file`, which is empty. `scratch` is a directory with room for the database.
Result<Json> TakeBackup(const std::string& data_directory, int file, const std::string& scratch);

// Into a directory that is empty or missing, and is left so after a failure.
Result<Json> RestoreBackup(const std::string& path, const std::string& data_directory);

Result<Json> CheckBackup(const std::string& path);

}  // namespace sandlot
