// Sandlot's own API.
#pragma once

#include <string>

#include "http/router.h"
#include "run/run_service.h"

namespace sandlot {

void AddNativeRoutes(Router& router, RunService& runs, const std::string& api_key);

}  // namespace sandlot
