// Small steps on a TCP socket, for the daemon and the agent.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdint>

namespace sandlot {

// A listener's connections inherit this.
inline void SendWithoutDelay(int socket) {
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// For when a plain end could pass for the end of a body.
inline void ResetOnClose(int socket) {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

// As an errno or 0, once a socket that was connecting is writable.
inline int OutcomeOfConnect(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

// `address` is an IPv4 number. On failure errno says why.
inline bool ListenAt(int socket, const char* address, std::uint16_t port) {
  const sockaddr_in place{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {::inet_addr(address)}};
  SendWithoutDelay(socket);
  return ::bind(socket, reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0 &&
         ::listen(socket, SOMAXCONN) == 0;
}

}  // namespace sandlot
