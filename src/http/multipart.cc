#include "http/multipart.h"

#include <cstring>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestPartHead = 16 << 10;
constexpr std::size_t kLongestBoundary = 200;

// The first of that name. Clients do not escape a file's name, so what follows one may be anything.
std::string HeaderParameter(std::string_view header, std::string_view name) {
  for (std::size_t at = 0; (at = header.find(';')) != header.npos;) {
    header.remove_prefix(at + 1);
    const std::size_t equals = header.find('=');
    if (equals == header.npos || AsciiLower(Trim(header.substr(0, equals))) != name) continue;
    const std::string_view value = Trim(header.substr(equals + 1));
    if (!value.starts_with('"')) return std::string(Trim(value.substr(0, value.find(';'))));
    return std::string(value.substr(1, value.find('"', 1) - 1));
  }
  return "";
}

}  // namespace

Result<MultipartReader> MultipartReader::For(std::string_view content_type) {
  const std::string boundary = HeaderParameter(content_type, "boundary");
  if (!AsciiLower(content_type).starts_with("multipart/") || boundary.empty() ||
      boundary.size() > kLongestBoundary) {
    return Invalid("the content type must be multipart/form-data, with a boundary of up to " +
                   std::to_string(kLongestBoundary) + " bytes");
  }
  MultipartReader reader;
  reader.delimiter_ = "\r\n--" + boundary;
  return reader;
}

void MultipartReader::Add(std::string_view bytes) {
  input_.erase(0, std::exchange(read_, 0));
  if (place_ != Place::kEpilogue) input_ += bytes;
}

auto MultipartReader::Next() -> Result<Piece> {
  while (place_ == Place::kPreamble) {
    if (ReadContent().kind == Piece::Kind::kNeedsMore) return Piece();
  }
  if (place_ == Place::kEpilogue) return Piece{.kind = Piece::Kind::kEnd};
  return place_ == Place::kHead ? ReadHead() : ReadContent();
}

// It starts at the line break after the boundary.
auto MultipartReader::ReadHead() -> Result<Piece> {
  const std::size_t end = unread().substr(0, kLongestPartHead).find("\r\n\r\n");
  if (end == std::string::npos) {
    if (unread().size() < kLongestPartHead) return Piece();
    return Invalid("a part's headers have more than 16 KiB, or do not end");
  }
  std::string name;
  for (const std::string_view line : Split(unread().substr(0, end), '\n')) {
    if (name.empty() && AsciiLower(line).starts_with("content-disposition:"))
      name = HeaderParameter(line, "name");
  }
  read_ += end + 4;
  place_ = Place::kContent;
  return Piece{.kind = Piece::Kind::kPartBegins, .text = std::move(name)};
}

auto MultipartReader::ReadContent() -> Piece {
  const std::string_view rest = unread();
  const auto* found = static_cast<const char*>(
      ::memmem(rest.data(), rest.size(), delimiter_.data(), delimiter_.size()));
  std::size_t size = found != nullptr ? found - rest.data()
                                      : rest.size() - std::min(rest.size(), delimiter_.size() - 1);
  if (found != nullptr && size == 0) {
    const std::string_view after = rest.substr(delimiter_.size(), 2);
    if (after.size() < 2) return {};
    if (after == "--" || after == "\r\n") {
      read_ += delimiter_.size();
      place_ = after == "--" ? Place::kEpilogue : Place::kHead;
      return {.kind = Piece::Kind::kPartEnds};
    }
    size = delimiter_.size();  // A line that only starts like the boundary.
  }
  if (size == 0) return {};
  read_ += size;
  return {.kind = Piece::Kind::kContent, .text = std::string(rest.substr(0, size))};
}

}  // namespace sandlot
