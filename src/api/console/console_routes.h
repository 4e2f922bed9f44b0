// Serves the web console, which the build has put into the binary. It is static and needs no key:
// all that it shows comes from the native API.
#pragma once

#include "api/preview/previews.h"
#include "http/router.h"

namespace sandlot {

// The page may frame `previews`, and load nothing else from another origin.
void AddConsoleRoutes(Router& router, const Previews& previews);

}  // namespace sandlot
