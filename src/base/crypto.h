// Random identifiers, digests and secrets.
#pragma once

#include <string>
#include <string_view>

namespace sandlot {

// Two hex digits for each random byte.
std::string RandomHex(std::size_t bytes);

std::string Sha256Hex(std::string_view data);

// Takes no longer for a near miss than for a wild guess.
bool SecretsMatch(std::string_view a, std::string_view b);

}  // namespace sandlot
