#include "project/masker.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

// Shorter lines and encodings, such as "}" or "MQ", would match text that has nothing to hide.
constexpr std::size_t kShortestDerived = 8;

// How much of the end of `text` is the start of `secret`, short of all of it.
std::size_t Overhang(std::string_view text, std::string_view secret) {
  for (std::size_t size = std::min(text.size(), secret.size() - 1); size > 0; --size) {
    if (text[text.size() - size] == secret[0] && text.ends_with(secret.substr(0, size)))
      return size;
  }
  return 0;
}

// As Python's json module writes it.
std::string AsciiEscaped(const std::string& text) {
  std::string escaped;
  for (const char16_t unit : utf8::utf8to16(text)) {
    escaped += unit < 0x80 ? std::string(1, static_cast<char>(unit))
                           : fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
  }
  return escaped;
}

}  // namespace

Masker::Masker(const Secrets& secrets) {
  std::set<std::string> spellings;
  for (const auto& [name, value] : secrets) {
    const std::string quoted = JsonWriter().Value(value).Take();
    const std::string escaped = quoted.substr(1, quoted.size() - 2);
    spellings.insert(
        {value, escaped, AsciiEscaped(escaped), PercentEncode(value), PercentEncode(value, "/")});
    // Its last few characters depend on what follows it.
    const std::string base64 = Base64(value.substr(0, value.size() / 3 * 3));
    std::vector<std::string_view> derived = Split(value, '\n');
    derived.emplace_back(base64);
    for (const std::string_view part : derived) {
      if (Trim(part).size() >= kShortestDerived) spellings.emplace(Trim(part));
    }
  }
  spellings_.assign(spellings.begin(), spellings.end());
}

std::vector<Masker::Span> Masker::Find(std::string_view text) const {
  std::vector<Span> found;
  for (const std::string& secret : spellings_) {
    for (std::size_t at = 0; at < text.size();) {
      // Unlike `find`, this takes linear time whatever the text.
      const void* hit = ::memmem(&text[at], text.size() - at, secret.data(), secret.size());
      if (hit == nullptr) break;
      const std::size_t begin = static_cast<const char*>(hit) - text.data();
      at = found.emplace_back(Span{begin, begin + secret.size()}).end;
    }
  }
  std::ranges::sort(found, {}, &Span::begin);
  std::vector<Span> joined;
  for (const Span& span : found) {
    if (joined.empty() || joined.back().end <= span.begin) joined.push_back(span);
    joined.back().end = std::max(joined.back().end, span.end);
  }
  return joined;
}

std::string Masker::Mask(std::string_view text) const {
  std::string masked;
  std::size_t at = 0;
  for (const Span& span : Find(text)) {
    masked.append(text.substr(at, span.begin - at)).append("***");
    at = span.end;
  }
  return masked.append(text.substr(at));
}

Json Masker::Mask(const Json& value) const {
  if (empty()) return value;
  std::string masked;
  for (std::string_view rest = value.text(); !rest.empty();) {
    const std::size_t start = std::min(rest.find_first_of("\"-0123456789"), rest.size());
    masked += rest.substr(0, start);
    rest.remove_prefix(start);
    if (rest.empty()) break;
    const bool is_string = rest[0] == '"';
    const std::string_view token =
        rest.substr(0, is_string ? JsonStringLength(rest) : rest.find_first_of(",]} \t\r\n"));
    const std::string text =
        is_string ? Json::FromTrustedText(std::string(token)).String() : std::string(token);
    const std::string hidden = Mask(text);
    masked += hidden == text ? token : Json::FromString(hidden).text();
    rest.remove_prefix(token.size());
  }
  return Json::FromTrustedText(std::move(masked));
}

std::string Masker::MaskFront(std::string& pending) const {
  std::size_t cut = pending.size();
  for (const std::string& secret : spellings_) {
    cut = std::min(cut, pending.size() - Overhang(pending, secret));
  }
  for (const Span& span : Find(pending)) {
    if (span.begin < cut && cut < span.end) cut = span.begin;
  }
  std::string front = Mask(std::string_view(pending).substr(0, cut));
  pending.erase(0, cut);
  return front;
}

}  // namespace sandlot
