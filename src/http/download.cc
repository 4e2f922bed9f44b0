#include "http/download.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "base/text.h"

namespace sandlot {
namespace {

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

std::optional<std::uint64_t> ParsePosition(std::string_view digits) {
  if (digits.empty() || digits.find_first_not_of("0123456789") != digits.npos) return std::nullopt;
  return ParseNumber<std::uint64_t>(digits).value_or(std::numeric_limits<std::uint64_t>::max());
}

// Nothing for a header that may be ignored: malformed, of another unit, or with several ranges.
std::optional<Range> ParseRange(std::string_view header, std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const std::size_t dash = header.find('-');
  if (!AsciiLower(header).starts_with(kUnit) || dash == header.npos) return std::nullopt;
  const std::string_view before = Trim(header.substr(kUnit.size(), dash - kUnit.size()));
  const std::string_view after = Trim(header.substr(dash + 1));
  const auto first = ParsePosition(before);
  const auto last = ParsePosition(after);
  if (before.empty() && last) return Range{size - std::min(*last, size), size};
  if (first && after.empty()) return Range{*first, size};
  if (first && last && *first <= *last) return Range{*first, *last < size ? *last + 1 : size};
  return std::nullopt;
}

std::string Disposition(std::string_view how, const std::string& name) {
  std::string plain = name;
  std::ranges::replace_if(plain, [](char c) { return !IsPlainName({&c, 1}, " ()+,-.", 1); }, '_');
  return fmt::format("{}; filename=\"{}\"; filename*=UTF-8''{}", how, plain, PercentEncode(name));
}

}  // namespace

HttpResponse DownloadResponse(const HttpRequest& request, Download download) {
  const std::uint64_t size = download.whole.size;
  const std::string tag = '"' + download.version + '"';
  const bool is_shown = !download.shown_as.empty();
  HttpResponse response{
      .headers = {{"Accept-Ranges", "bytes"},
                  {"ETag", tag},
                  {"Content-Disposition",
                   Disposition(is_shown ? "inline" : "attachment", download.name)},
                  {"X-Content-Type-Options", "nosniff"}},
      .content_type = is_shown ? download.shown_as : "application/octet-stream",
      .file = std::move(download.whole)};
  if (const std::string_view known = request.Header("if-none-match");
      known.contains(tag) || known == "*") {
    return {.status = 304, .headers = {{"ETag", tag}}, .content_type = ""};
  }
  const std::optional<Range> range = ParseRange(request.Header("range"), size);
  const std::string_view condition = request.Header("if-range");
  if (!range || (!condition.empty() && condition != tag)) return response;
  if (range->begin >= range->end) {
    response = ErrorResponse({fmt::format("the range lies outside the file's {} bytes", size),
                              ErrorKind::kInvalidRequest});
    response.status = 416;
    response.headers.emplace_back("Content-Range", fmt::format("bytes */{}", size));
    return response;
  }
  response.status = 206;
  response.file.offset = range->begin;
  response.file.size = range->end - range->begin;
  response.headers.emplace_back("Content-Range",
                                fmt::format("bytes {}-{}/{}", range->begin, range->end - 1, size));
  return response;
}

}  // namespace sandlot
