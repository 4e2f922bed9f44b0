// What a link to a path covers.
#pragma once

#include "api/preview/link.h"
#include "base/json.h"

namespace sandlot {

// `found` is the agent's answer to `resolve`. Sets the link's path, which is empty for the whole
// workspace, and gives what follows the token in its URL.
Result<std::string> AimAtPath(PreviewLink& link, const Json& found, bool wants_all);

}  // namespace sandlot
