// What execd's routes for files share.
#pragma once

#include "base/json.h"
#include "http/message.h"

namespace sandlot {

// For an error of the agent's.
HttpResponse RefuseFile(const Error& error);

// From {"mode", "owner", "group"}, where the mode's decimal digits are read as octal. 0 is none.
Result<unsigned> ModeIn(const Json& permissions);
Result<Json> PermissionsCall(const std::string& path, const Json& permissions);

}  // namespace sandlot
