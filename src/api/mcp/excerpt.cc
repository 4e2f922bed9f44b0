#include "api/mcp/excerpt.h"

#include <algorithm>

#include "base/text.h"

namespace sandlot {

std::size_t CountLines(std::string_view text) {
  return std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

bool FitsWhole(std::string_view text) {
  return text.size() <= kMostBytes && CountLines(text) <= kMostLines;
}

std::string_view FirstLines(std::string_view text, std::size_t count) {
  std::size_t size = 0;
  for (count = std::min(count, kExcerptLines); count > 0 && size < text.size(); --count) {
    const std::size_t end = std::min(text.find('\n', size), text.size() - 1) + 1;
    if (end > kExcerptBytes) break;
    size = end;
  }
  return text.substr(0, size > 0 ? size : SizeOfWholeCharacters(text.substr(0, kExcerptBytes)));
}

std::string_view LastLines(std::string_view text) {
  if (text.size() > kExcerptBytes) {
    text.remove_prefix(text.size() - kExcerptBytes);
    // Half a line is dropped, unless that is much of what there is.
    if (const std::size_t end = text.find('\n'); end < kExcerptBytes / 2)
      text.remove_prefix(end + 1);
    while (CountCharacters(text.substr(0, 1)) == 0) text.remove_prefix(1);
  }
  for (std::size_t lines = CountLines(text); lines > kExcerptLines; --lines)
    text.remove_prefix(text.find('\n') + 1);
  return text;
}

void AppendPart(std::string& text, std::string_view part) {
  if (!part.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
  text += part;
}

}  // namespace sandlot
