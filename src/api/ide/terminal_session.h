// The socket /terminal: keys and window sizes to a shell, and its output back.
#pragma once

#include "api/ide/browser_socket.h"
#include "api/ide/sandbox.h"

namespace sandlot::ide {

Result<std::unique_ptr<Session>> BeginTerminalSession(const Sandbox& sandbox,
                                                      BrowserSocket& socket);

}  // namespace sandlot::ide
