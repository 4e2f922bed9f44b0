// A listening TCP socket. It is made apart from the server, while the daemon may still use low
// ports.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

struct Listener {
  UniqueFd socket;
  std::uint16_t port = 0;
  std::string address;  // HOST:PORT, with the port that was chosen if 0 was asked for.
  std::string numeric_host;
};

// Takes HOST:PORT or [IPV6]:PORT.
Result<Listener> Listen(std::string_view address, std::string_view setting);

}  // namespace sandlot
