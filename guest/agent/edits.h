// Calls on one entry of the volume. What they change is on disk when they return.
#pragma once

#include "agent/file_request.h"

namespace sandlot::agent {

Result<Json> Stat(const FileRequest& request);
Result<Json> Resolve(const FileRequest& request);  // {"path", "is_directory"}
Result<Json> MakeDirectory(const FileRequest& request);
Result<Json> SetPermissions(const FileRequest& request);  // It ignores names that it cannot find.
Result<Json> Move(const FileRequest& request);
Result<Json> Delete(const FileRequest& request);
Result<Json> ReplaceText(const FileRequest& request);

}  // namespace sandlot::agent
