// What names a part or an amount: Range, excerpts, lines, quantities and times.

#include <fmt/core.h>

#include "api/mcp/excerpt.h"
#include "api/opensandbox/command_events.h"
#include "api/provider/requests.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "fuzz/fuzz.h"
#include "http/download.h"
#include "run/scalars.h"

namespace sandlot::fuzz {
namespace {

// The file's size, the headers Range and If-Range, and the file's name.
bool CheckRange(std::string_view input) {
  const std::uint64_t size = ParseNumber<std::uint64_t>(TakeLine(input)).value_or(0);
  const std::string range(TakeLine(input));
  const std::string condition(TakeLine(input));
  const HttpResponse answer =
      DownloadResponse({.headers{{"Range", range}, {"If-Range", condition}}},
                       {.whole{.size = size}, .name = std::string(input), .version = "v"});
  for (const auto& [name, value] : answer.headers)
    Require(std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }));
  const std::uint64_t begin = answer.file.offset;
  const std::uint64_t count = answer.file.size;
  if (answer.status == 206) {
    Require(condition.empty() || condition == "\"v\"");
    Require(count > 0 && begin < size && count <= size - begin);
    Require(FindHeader(answer.headers, "content-range") ==
            fmt::format("bytes {}-{}/{}", begin, begin + count - 1, size));
  } else {
    Require(begin == 0 && (answer.status == 200 ? count == size : answer.status == 416));
  }
  // The three forms of RFC 9110, when they are spelt plainly.
  const std::size_t dash = range.find('-');
  if (!condition.empty() || !range.starts_with("bytes=") || dash == range.npos) return false;
  const auto first = ParseNumber<std::uint64_t>(range.substr(6, dash - 6));
  const auto last = ParseNumber<std::uint64_t>(range.substr(dash + 1));
  if (dash == 6 && last) {
    Require(count == std::min(*last, size) && (count == 0 || begin + count == size));
  } else if (first && (last ? *last >= *first : dash + 1 == range.size())) {
    Require(*first >= size
                ? answer.status == 416
                : begin == *first && begin + count - 1 == std::min(last.value_or(size), size - 1));
  }
  return answer.status == 206;
}

// How often to repeat the text, then the text.
bool CheckExcerpts(std::string_view input) {
  const std::size_t copies = ParseNumber<std::uint16_t>(TakeLine(input)).value_or(1);
  const std::string once = ToUtf8(input);
  std::string text;
  for (std::size_t i = 0; i < copies && text.size() <= kMostBytes; ++i) text += once;
  const std::string_view first = FirstLines(text);
  const std::string_view last = LastLines(text);
  Require(text.starts_with(first) && text.ends_with(last));
  for (const std::string_view part : {first, last})
    Require(IsUtf8(part) && FitsWhole(part) && part.empty() == text.empty());
  return !text.empty();
}

std::vector<std::string> LinesIn(const Pieces& pieces) {
  LineSplitter splitter;
  std::vector<std::string> lines;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      if (const std::optional<std::string> line = splitter.Next(piece)) {
        Require(*line == "\n" || line->find_first_of("\r\n") == line->npos);
        lines.push_back(*line);
      }
    }
  }
  lines.push_back(splitter.TakeRest());
  return lines;
}

bool CheckQuantity(std::string_view input) {
  const Json object = JsonWriter().BeginObject().Member("q", JsonIn(input)).EndObject().TakeJson();
  Require(CountOf(object, "q", 1000).value_or(std::nullopt).value_or(0) <= 1000);
  const Result<std::optional<double>> quantity = QuantityOf(object, "q");
  if (!quantity) return false;
  const double amount = quantity->value_or(0);
  const auto rounded = static_cast<double>(SizeOf(object, "q").value().bytes());
  Require(amount >= 0 && amount < 1e18 && rounded - amount <= 1 << 20);
  Require(amount < 1 || rounded >= amount);
  return true;
}

// Times in queries are held against those of fields, which another parser reads.
bool CheckTime(std::string_view input) {
  const std::optional<WallTime> time = ParseTime(std::string(input));
  if (const std::optional<std::string> iso = AsIsoDate(input)) {
    const std::optional<WallTime> meant = ParseTime(*iso);
    Require(meant && (!time || time == meant));
  } else if (time) {
    Require(!input.contains('\0'));
    // It may be spelt more loosely, but not name a day that there is not.
    const std::string day(input.substr(0, 10));
    const bool is_plain = day.size() == 10 && day[4] == '-' && day[7] == '-' &&
                          ParseNumber<unsigned>(day.substr(0, 4)) > 0U &&
                          ParseNumber<unsigned>(day.substr(5, 2) + day.substr(8));
    Require(!is_plain || AsIsoDate(day));
  }
  if (time && *time < std::chrono::sys_days(std::chrono::year(10'000) / 1 / 1) &&
      *time >= std::chrono::sys_days(std::chrono::year(1) / 1 / 1)) {
    Require(ParseTime(FormatTime(*time)) == std::chrono::floor<std::chrono::milliseconds>(*time));
  }
  return time.has_value();
}

}  // namespace

Target RangeTarget() {
  return {
      {"Range",
       CheckRange,
       {"10\nbytes=2-4\n\n表 \"a\".txt", "0\nbytes=-1", "10\nBytes= 9 -\n\"v\"",
        "18446744073709551615\nbytes=1-99999999999999999999"}},
      {"Excerpts", CheckExcerpts, {"3\na\n漢", "2100\n\n", "400\n" + std::string(130, 'a') + "漢"}},
      {"Lines",
       [](std::string_view input) { return HoweverCut(input, LinesIn).size() > 1; },
       {"a\r\n\r\n\rb\nc"}},
      {"Quantity", CheckQuantity, {R"(" 1.5gi ")", R"("500m")", "12"}},
      {"Time",
       CheckTime,
       {"2024-02-29T09:30:01.25+08:00", "2025-04-30 09:30Z", "0001-01-01", "2025-02-31",
        "2025-02-58 09:30", "2025-04-30\0x"s}},
  };
}

}  // namespace sandlot::fuzz
