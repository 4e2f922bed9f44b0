#include "base/crypto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/files.h"

namespace sandlot {
namespace {

// A sealed text is the nonce, the tag, then the cipher text.
constexpr std::size_t kNonceSize = 12;
constexpr std::size_t kTagSize = 16;

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string Digest(const EVP_MD* kind, std::string_view data) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  ::EVP_Digest(data.data(), data.size(), digest.data(), &size, kind, nullptr);
  return {digest.begin(), digest.begin() + size};
}

// Works in place, in either direction.
bool Gcm(bool encrypt, std::string_view key, std::string_view context, std::string& sealed) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(::EVP_CIPHER_CTX_new(),
                                                                         ::EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* cipher = owner.get();
  auto* nonce = reinterpret_cast<unsigned char*>(sealed.data());
  unsigned char* tag = nonce + kNonceSize;
  unsigned char* text = tag + kTagSize;
  int size = 0;
  return ::EVP_CipherInit(cipher, ::EVP_aes_256_gcm(), Bytes(Sha256Bytes(key)), nonce, encrypt) ==
             1 &&
         ::EVP_CipherUpdate(cipher, nullptr, &size, Bytes(context), context.size()) == 1 &&
         ::EVP_CipherUpdate(cipher, text, &size, text, sealed.size() - (text - nonce)) == 1 &&
         (encrypt || ::EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagSize, tag) == 1) &&
         ::EVP_CipherFinal_ex(cipher, text, &size) == 1 &&
         (!encrypt || ::EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagSize, tag) == 1);
}

}  // namespace

std::string RandomHex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  ::arc4random_buf(random.data(), random.size());
  return fmt::format("{:02x}", fmt::join(random, ""));
}

std::string Sha256Hex(std::string_view data) {
  Sha256 digest;
  digest.Add(data);
  return digest.TakeHex();
}

Sha256::Sha256() : context_(::EVP_MD_CTX_new(), ::EVP_MD_CTX_free) {
  ::EVP_DigestInit(context_.get(), ::EVP_sha256());
}

void Sha256::Add(std::string_view data) {
  ::EVP_DigestUpdate(context_.get(), data.data(), data.size());
}

Result<> Sha256::AddFile(int fd, std::string_view name) {
  return ReadPieces(fd, name, [this](std::string_view piece) {
    Add(piece);
    return Result<>();
  });
}

std::string Sha256::TakeHex() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::EVP_DigestFinal(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string Sha256Bytes(std::string_view data) { return Digest(::EVP_sha256(), data); }
std::string Sha1(std::string_view data) { return Digest(::EVP_sha1(), data); }
std::string Md5(std::string_view data) { return Digest(::EVP_md5(), data); }

std::string HmacSha256(std::string_view key, std::string_view data) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(data), data.size(),
         digest.data(), nullptr);
  return {digest.begin(), digest.end()};
}

std::optional<std::string> FromBase64(std::string text) {
  std::erase_if(text, [](char c) { return std::string_view("= \r\n").contains(c); });
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return FromBase64Url(text);
}

std::string Base64(std::string_view data) {
  std::string text((data.size() / 3 * 4) + 5, '\0');
  text.resize(::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), Bytes(data),
                                static_cast<int>(data.size())));
  return text;
}

std::string Base64Url(std::string_view data) {
  std::string text = Base64(data);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> FromBase64Url(std::string_view text) {
  std::string usual(text);
  std::ranges::replace(usual, '-', '+');
  std::ranges::replace(usual, '_', '/');
  usual.resize((usual.size() + 3) / 4 * 4, '=');
  std::string data(usual.size(), '\0');
  ::EVP_DecodeBlock(reinterpret_cast<unsigned char*>(data.data()), Bytes(usual),
                    static_cast<int>(usual.size()));
  data.resize(text.size() * 3 / 4);
  return Base64Url(data) == text ? std::optional(data) : std::nullopt;
}

bool SecretsMatch(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ::CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string Seal(std::string_view key, std::string_view context, std::string_view plain) {
  std::string sealed = std::string(kNonceSize + kTagSize, '\0').append(plain);
  ::arc4random_buf(sealed.data(), kNonceSize);
  if (!Gcm(true, key, context, sealed)) std::abort();  // Only for want of memory.
  return sealed;
}

std::optional<std::string> Unseal(std::string_view key, std::string_view context,
                                  std::string_view sealed) {
  std::string text(sealed);
  if (text.size() < kNonceSize + kTagSize || !Gcm(false, key, context, text)) return std::nullopt;
  return text.erase(0, kNonceSize + kTagSize);
}

}  // namespace sandlot
