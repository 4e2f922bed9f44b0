// GET /preview/SANDBOX/SESSION/PATH: any file of a workspace, for a session that FastGPT knows.
#pragma once

#include "api/ide/session_cache.h"
#include "http/router.h"

namespace sandlot::ide {

// The request's captures are those three.
Handled ServePreview(ProxyContext& context, SessionCache& sessions, HttpRequest request,
                     Respond respond);

}  // namespace sandlot::ide
