// Random identifiers, digests and secrets.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace sandlot {

// Two hex digits for each random byte.
std::string RandomHex(std::size_t bytes);

std::string Sha256Hex(std::string_view data);

// The same, for data that comes in pieces.
class Sha256 {
 public:
  Sha256();

  void Add(std::string_view data);
  Result<> AddFile(int fd, std::string_view name);
  std::string TakeHex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// As bytes.
std::string Sha256Bytes(std::string_view data);
std::string HmacSha256(std::string_view key, std::string_view data);

// As bytes. Only for protocols that ask for them.
std::string Sha1(std::string_view data);
std::string Md5(std::string_view data);

std::string Base64(std::string_view data);
std::optional<std::string> FromBase64(std::string text);  // It may be in lines.

// With "-" and "_", and no padding. Decoding takes only what encoding gives.
std::string Base64Url(std::string_view data);
std::optional<std::string> FromBase64Url(std::string_view text);

// Takes no longer for a near miss than for a wild guess.
bool SecretsMatch(std::string_view a, std::string_view b);

// AES-256-GCM, under the SHA-256 of `key`. Unsealing gives nothing unless the key and the context
// are the same and no byte has changed.
std::string Seal(std::string_view key, std::string_view context, std::string_view plain);
std::optional<std::string> Unseal(std::string_view key, std::string_view context,
                                  std::string_view sealed);

}  // namespace sandlot
