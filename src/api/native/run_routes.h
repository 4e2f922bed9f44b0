// The routes that start runs and flows, and those that ask about runs.
#pragma once

#include "api/native/idempotency.h"

namespace sandlot {

void AddRunRoutes(const Door& door, Idempotency& idempotency);

}  // namespace sandlot
