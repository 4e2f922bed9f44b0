// Calls that walk a directory. Each answers with a page, by `offset` and `limit`.
#pragma once

#include "agent/file_request.h"

namespace sandlot::agent {

// With a `pattern`, only the entries that this glob matches.
Result<Json> ListEntries(const FileRequest& request);

Result<Json> Grep(const FileRequest& request);

}  // namespace sandlot::agent
