// UTF-8 text. A "character" is a Unicode code point throughout.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sandlot {

bool IsUtf8(std::string_view bytes);

// Replaces whatever is not UTF-8 with U+FFFD.
std::string ToUtf8(std::string_view bytes);

std::size_t CountCharacters(std::string_view text);
std::string_view FirstCharacters(std::string_view text, std::size_t count);

// Without a last character that is still short of some bytes.
std::size_t SizeOfWholeCharacters(std::string_view bytes);

// At most `count` characters, then "..." if there were more.
std::string Abbreviate(std::string_view text, std::size_t count);

// In quotes, and abbreviated, for a message.
std::string Quoted(std::string_view text);

// Without a byte order mark and CRLF line ends, which bash would take for parts of words.
std::string AsShellScript(std::string_view text);

// As one word for a POSIX shell.
std::string ShellQuoted(std::string_view text);

// Of 1 to `longest` ASCII letters, digits and characters of `punctuation`.
bool IsPlainName(std::string_view text, std::string_view punctuation, std::size_t longest);

// All but letters, digits, "-._~" and `kept` become %XX.
std::string PercentEncode(std::string_view text, std::string_view kept = "");

std::string ReplaceAll(std::string_view text, std::string_view old, std::string_view replacement);
std::string_view Trim(std::string_view text);
std::string_view WithoutByteOrderMark(std::string_view text);
std::string AsciiLower(std::string_view text);
std::string AsciiUpper(std::string_view text);

// Leaves out empty parts.
std::vector<std::string_view> Split(std::string_view text, char separator);

// The whole text must be the number.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace sandlot
