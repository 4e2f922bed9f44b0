// The spellings of numbers, dates and bytes. All work on text, so that no digit is ever rounded.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandlot {

// Drops what people write around a number and JSON forbids: spaces, "+", leading zeros, a bare
// point. The result is not checked.
std::string AsJsonNumber(std::string_view text);

// Takes a JSON number, and writes it with digits alone if it is whole: 3.0 is 3, and 1e3 is 1000.
std::optional<std::string> AsInteger(std::string_view number);

// Takes a real date, with or without a time and a zone, and writes it as both Python and
// JavaScript read it.
std::optional<std::string> AsIsoDate(std::string_view text);

// Also takes line breaks, the URL-safe alphabet and missing padding.
std::optional<std::string> AsBase64(std::string_view text);

}  // namespace sandlot
