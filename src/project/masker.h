// Replaces secrets with "***": as they are, line by line, and as JSON, URLs and base64 spell them.
// It guards against accidents. Code that wants to give a secret away can.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "project/vault.h"

namespace sandlot {

class Masker {
 public:
  Masker() = default;
  explicit Masker(const Secrets& secrets);

  bool empty() const { return spellings_.empty(); }

  std::string Mask(std::string_view text) const;

  // Within each string and name. A number that holds a secret becomes a string.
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

  std::vector<std::string> spellings_;
};

}  // namespace sandlot
