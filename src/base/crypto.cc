#include "base/crypto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>
#include <cstdlib>
#include <vector>

namespace sandlot {

std::string RandomHex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  ::arc4random_buf(random.data(), random.size());
  return fmt::format("{:02x}", fmt::join(random, ""));
}

std::string Sha256Hex(std::string_view data) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(data.data()), data.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool SecretsMatch(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ::CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace sandlot
