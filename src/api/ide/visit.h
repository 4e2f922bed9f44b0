// A browser's stay at /fs or /terminal: its ticket is checked here and then by FastGPT, which from
// then on is told regularly that the sandbox is in use.
#pragma once

#include "api/ide/context.h"
#include "http/router.h"

namespace sandlot::ide {

inline constexpr std::string_view kFsChannel = "fs";
inline constexpr std::string_view kTerminalChannel = "terminal";

Handled BeginVisit(ProxyContext& context, std::string_view channel, const HttpRequest& request,
                   Respond respond);

}  // namespace sandlot::ide
