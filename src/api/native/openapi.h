// The OpenAPI description of the native API, joined from the YAML files in openapi/. The first of
// them, document.yaml, explains their shorthands.
#pragma once

#include "http/router.h"

namespace sandlot {

// `GET /openapi.json`, which needs no key.
void AddOpenApiRoute(Router& router);

}  // namespace sandlot
