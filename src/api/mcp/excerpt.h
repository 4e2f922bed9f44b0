// How much text a model is given at once.
#pragma once

#include <string>
#include <string_view>

namespace sandlot {

inline constexpr std::size_t kMostLines = 2000;
inline constexpr std::size_t kMostBytes = 50 << 10;
// An excerpt leaves room for a note on how to get the rest.
inline constexpr std::size_t kExcerptLines = kMostLines - 5;
inline constexpr std::size_t kExcerptBytes = kMostBytes - 1024;

// The last needs no line end.
std::size_t CountLines(std::string_view text);
bool FitsWhole(std::string_view text);

// Of UTF-8 text: whole lines, or part of one if not even that fits.
std::string_view FirstLines(std::string_view text, std::size_t count = kExcerptLines);
std::string_view LastLines(std::string_view text);

// Starts a new line for it, unless it is empty.
void AppendPart(std::string& text, std::string_view part);

}  // namespace sandlot
