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

// Messages cut long values short. This much of a secret's start is masked as if it were all.
constexpr std::size_t kTelltaleStart = 32;
constexpr unsigned kHashBits = 18;

std::uint64_t StartOf(std::string_view text) {
  std::uint64_t start = 0;
  static_assert(sizeof start == kShortestTelltale);
  std::memcpy(&start, text.data(), sizeof start);
  return start;
}

std::size_t HashOf(std::uint64_t start) {
  return (start * 0x9E3779B97F4A7C15U) >> (64 - kHashBits);
}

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

void AddSpellings(const std::string& value, std::set<std::string>& spellings) {
  const std::string quoted = JsonWriter().Value(value).Take();
  const std::string escaped = quoted.substr(1, quoted.size() - 2);
  const std::string repr = ReplaceAll(ReplaceAll(escaped, "\\\"", "\""), "'", "\\'");
  spellings.insert({value, escaped, AsciiEscaped(escaped), repr});
  // Each of the usual encoders leaves other characters alone.
  for (const std::string_view kept : {"", "/", "*", "!'()*"}) {
    const std::string encoded = PercentEncode(value, kept);
    spellings.insert({encoded, ReplaceAll(encoded, "%20", "+")});
  }
  // Its last few characters depend on what follows it.
  const std::string base64 = Base64(value.substr(0, value.size() / 3 * 3));
  std::vector<std::string_view> parts = Split(value, '\n');
  parts.emplace_back(base64);
  for (const std::string_view part : parts) {
    if (Trim(part).size() >= kShortestTelltale) spellings.emplace(Trim(part));
  }
}

}  // namespace

Masker::Masker(const Secrets& secrets) {
  std::set<std::string> spellings;
  for (const auto& [name, value] : secrets) AddSpellings(value, spellings);
  spellings_.assign(spellings.begin(), spellings.end());
  for (std::size_t i = 0; i < spellings_.size(); ++i) {
    if (spellings_[i].size() < kShortestTelltale) {
      short_ones_.push_back(spellings_[i]);
      continue;
    }
    by_start_.emplace(StartOf(spellings_[i]), i);
    may_start_.resize(1U << kHashBits);
    may_start_[HashOf(StartOf(spellings_[i]))] = true;
  }
}

void Masker::FindLong(std::string_view text, std::vector<Span>& found) const {
  // A copy that is cut short may match on into the next, so only half of a match is passed over.
  std::unordered_map<std::size_t, std::size_t> next_start;
  for (std::size_t at = 0; at + kShortestTelltale <= text.size(); ++at) {
    const std::uint64_t start = StartOf(text.substr(at));
    if (!may_start_[HashOf(start)]) continue;
    for (auto [entry, end] = by_start_.equal_range(start); entry != end; ++entry) {
      if (at < next_start[entry->second]) continue;
      const std::string& secret = spellings_[entry->second];
      const std::size_t same = std::ranges::mismatch(secret, text.substr(at)).in1 - secret.begin();
      if (same < std::min(secret.size(), kTelltaleStart)) continue;
      // Two characters may start with the same bytes, and half of one would be no text.
      found.push_back({at, at + SizeOfWholeCharacters(text.substr(at, same))});
      next_start[entry->second] = at + (same / 2);
    }
  }
}

std::vector<Masker::Span> Masker::Find(std::string_view text) const {
  std::vector<Span> found;
  if (!by_start_.empty()) FindLong(text, found);
  for (const std::string& secret : short_ones_) {
    for (std::size_t at = 0; (at = text.find(secret, at)) != text.npos; at += secret.size()) {
      found.push_back({at, at + secret.size()});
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
    if (is_string) {
      const std::string text = Json::FromTrustedText(std::string(token)).String();
      const std::string hidden = Mask(text);
      masked += hidden == text ? token : Json::FromString(hidden).text();
    } else {
      masked += std::ranges::binary_search(spellings_, token) ? "\"***\"" : token;
    }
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
