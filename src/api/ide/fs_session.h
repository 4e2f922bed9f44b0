// The socket /fs: an editor's requests, carried out one at a time in their order, and notices of
// changes between the replies.
#pragma once

#include "api/ide/browser_socket.h"
#include "api/ide/sandbox.h"

namespace sandlot::ide {

Result<std::unique_ptr<Session>> BeginFsSession(Sandbox& sandbox, BrowserSocket& socket,
                                                bool may_write, std::uint64_t largest_reply);

}  // namespace sandlot::ide
