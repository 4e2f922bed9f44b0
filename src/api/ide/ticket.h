// What FastGPT gives a browser to open a socket with: a JSON Web Token, signed with the secret that
// it shares with us.
#pragma once

#include <string>

#include "base/json.h"
#include "base/wall_time.h"

namespace sandlot::ide {

struct Ticket {
  // Fails with kUnauthorized. Nothing of the token is parsed unless its signature is right.
  static Result<Ticket> Open(std::string_view secret, std::string_view token, WallTime now);

  std::string channel;
  bool may_write = false;
  Json holder;  // The claims that say whose it is, as a keep-alive repeats them.
};

}  // namespace sandlot::ide
