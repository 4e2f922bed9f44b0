// Replaces secrets with "***": as they are, cut short, line by line, and as JSON, Python, URLs and
// base64 spell them. It guards against accidents. Code that wants to give a secret away can.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/json.h"
#include "project/vault.h"

namespace sandlot {

// Shorter text, such as "v1" or "MQ", turns up where there is nothing to hide.
inline constexpr std::size_t kShortestTelltale = 8;

class Masker {
 public:
  Masker() = default;
  explicit Masker(const Secrets& secrets);

  bool empty() const { return spellings_.empty(); }

  // Its time grows with the text, and hardly with the number of secrets.
  std::string Mask(std::string_view text) const;

  // Within each string and name. A number that is a secret becomes a string.
  Json Mask(const Json& value) const;

  // For text that comes in pieces: takes and masks all of `pending` but an end that may yet turn
  // out to be a secret.
  std::string MaskFront(std::string& pending) const;

 private:
  struct Span {
    std::size_t begin;
    std::size_t end;
  };

  // In order, with those that overlap joined.
  std::vector<Span> Find(std::string_view text) const;
  void FindLong(std::string_view text, std::vector<Span>& found) const;

  std::vector<std::string> spellings_;  // Sorted.
  std::vector<std::string> short_ones_;
  // The others, by their first bytes; and a hash of those, to pass over most text quickly.
  std::unordered_multimap<std::uint64_t, std::size_t> by_start_;
  std::vector<bool> may_start_;
};

}  // namespace sandlot
