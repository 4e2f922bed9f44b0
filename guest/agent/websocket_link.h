// The server's end of a WebSocket that carries one stream of bytes. The daemon's library for
// WebSockets cannot be linked statically.
#pragma once

#include <string_view>

namespace sandlot::agent {

// Accepts the request with that head if it has the secret, and otherwise refuses it.
bool AnswerHandshake(int socket, std::string_view head, std::string_view secret);

// Until either ends, or the peer has been silent for too long.
void CarryChannel(int websocket, int channel);

}  // namespace sandlot::agent
