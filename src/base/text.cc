#include "base/text.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <iterator>
#include <utility>

namespace sandlot {
namespace {

bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

std::string MapBytes(std::string_view text, int (*map)(int)) {
  std::string mapped(text);
  for (char& byte : mapped) byte = static_cast<char>(map(static_cast<unsigned char>(byte)));
  return mapped;
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

std::string ToUtf8(std::string_view bytes) {
  std::string text;
  utf8::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, StartsCharacter);
}

std::string_view FirstCharacters(std::string_view text, std::size_t count) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (StartsCharacter(text[i]) && count-- == 0) return text.substr(0, i);
  }
  return text;
}

std::size_t SizeOfWholeCharacters(std::string_view bytes) {
  for (std::size_t tail = 1; tail <= std::min<std::size_t>(3, bytes.size()); ++tail) {
    const int length = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - tail]));
    if (length != 1) return bytes.size() - (std::cmp_greater(length, tail) ? tail : 0);
  }
  return bytes.size();
}

std::string Abbreviate(std::string_view text, std::size_t count) {
  const std::string_view head = FirstCharacters(text, count);
  return std::string(head) + (head.size() < text.size() ? "..." : "");
}

std::string Quoted(std::string_view text) { return '"' + Abbreviate(text, 100) + '"'; }

std::string AsShellScript(std::string_view text) {
  std::string script;
  for (text = WithoutByteOrderMark(text); !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) script += text.front();
  }
  return script;
}

std::string ShellQuoted(std::string_view text) {
  std::string quoted = "'";
  for (const char& c : text) quoted += c == '\'' ? R"('\'')" : std::string_view(&c, 1);
  return quoted + "'";
}

bool IsPlainName(std::string_view text, std::string_view punctuation, std::size_t longest) {
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.contains(c);
  });
}

std::string PercentEncode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char& byte : text) {
    if (IsPlainName({&byte, 1}, "-._~", 1) || kept.contains(byte)) {
      encoded += byte;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
  }
  return encoded;
}

std::string ReplaceAll(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string changed;
  for (std::size_t at = 0; (at = text.find(old)) != text.npos; text.remove_prefix(at + old.size()))
    changed.append(text.substr(0, at)).append(replacement);
  return changed.append(text);
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::string AsciiLower(std::string_view text) { return MapBytes(text, ::tolower); }
std::string AsciiUpper(std::string_view text) { return MapBytes(text, ::toupper); }

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

}  // namespace sandlot
