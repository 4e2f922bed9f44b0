#include "api/mcp/file_reading.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/mcp/excerpt.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kLargestImage = 3840 << 10;  // Models take 5 MiB, in base64.
constexpr MiB kFarthestOffset{256};
constexpr std::size_t kHeadBytes = 4096;

std::string_view ImageTypeOf(std::string_view head) {
  if (head.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (head.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (head.starts_with("GIF87a") || head.starts_with("GIF89a")) return "image/gif";
  const bool is_webp = head.size() > 12 && head.starts_with("RIFF") && head.substr(8, 4) == "WEBP";
  return is_webp ? "image/webp" : "";
}

struct LineRange {
  std::uint64_t first = 1;
  std::uint64_t count = 0;
};

// `bytes` start at the range's first line. They are all the rest, or more than fits.
std::string PageOf(std::string_view bytes, const LineRange& range) {
  std::string text = ToUtf8(bytes);
  if (FitsWhole(text) && CountLines(text) <= range.count) return text;
  std::string page(FirstLines(text, range.count));
  const std::uint64_t next = range.first + CountLines(page);
  AppendPart(page, page.ends_with('\n')
                       ? fmt::format("[Showing lines {}-{}. Continue with offset={}.]", range.first,
                                     next - 1, next)
                       : fmt::format("[Line {0} is truncated after {1} bytes. Get more of it with "
                                     "shell: sed -n {0}p FILE | tail -c +{2} | head -c 50000. For "
                                     "later lines, continue with offset={3}.]",
                                     range.first, page.size(), page.size() + 1, next));
  return page;
}

// Reads no further than it must.
class Reading final : public Operation {
 public:
  Reading(std::unique_ptr<Stream> stream, LineRange range, Done<ToolOutput> done)
      : stream_(std::move(stream)), range_(range), done_(std::move(done)) {
    stream_->Listen({.on_part = [this](Part, std::string_view bytes) { Take(bytes); },
                     .on_note = std::bind_front(&Reading::AskForAll, this),
                     .on_result =
                         [this](const Result<Json>& ended) {
                           Finish(ended ? Describe() : std::unexpected(ended.error()));
                         }});
  }

 private:
  void AskForAll(const Json& file) {
    size_ = ParseNumber<std::uint64_t>(file["size"].text()).value_or(0);
    JsonWriter json;
    stream_->Note(json.BeginObject().Member("size", size_).EndObject().TakeJson());
  }

  void Take(std::string_view bytes) {
    head_ += bytes.substr(0, kHeadBytes - head_.size());
    const bool is_image = !ImageTypeOf(head_).empty();
    while (!is_image && line_ < range_.first && !bytes.empty()) {
      const std::size_t end = bytes.find('\n');
      is_within_line_ = end == bytes.npos;
      line_ += is_within_line_ ? 0 : 1;
      const std::size_t size = is_within_line_ ? bytes.size() : end + 1;
      skipped_ += size;
      bytes.remove_prefix(size);
    }
    held_ += bytes;
    const bool is_done = is_image ? std::max(size_, held_.size()) > kLargestImage
                                  : held_.size() > kMostBytes || head_.contains('\0');
    if (is_done || skipped_ > kFarthestOffset.bytes()) Finish(Describe());
  }

  Result<ToolOutput> Describe() const {
    if (const std::string_view type = ImageTypeOf(head_); !type.empty()) {
      if (std::max(size_, held_.size()) <= kLargestImage)
        return ToolOutput{.images = {{type, Base64(held_)}}};
      return Invalid(fmt::format("the image has {} bytes, and {} can be shown; make a smaller copy",
                                 size_, kLargestImage));
    }
    if (head_.contains('\0')) {
      return Invalid(fmt::format(
          "the file is binary, of {} bytes; open it with run_code or shell instead", size_));
    }
    if (head_.empty()) return ToolOutput{.text = "(the file is empty)"};
    if (!held_.empty()) return ToolOutput{.text = PageOf(held_, range_)};
    if (skipped_ > kFarthestOffset.bytes()) {
      return Invalid(fmt::format("that line is over {} MiB into the file; use sed -n with shell",
                                 kFarthestOffset.count));
    }
    return Invalid(fmt::format("offset {} is past the end of the file, which has {} lines",
                               range_.first, is_within_line_ ? line_ : line_ - 1));
  }

  void Finish(Result<ToolOutput> output) {
    stream_.reset();
    std::exchange(done_, nullptr)(std::move(output));
  }

  std::unique_ptr<Stream> stream_;
  LineRange range_;
  Done<ToolOutput> done_;
  std::uint64_t size_ = 0;
  std::string head_;
  std::uint64_t line_ = 1;  // That `held_` starts at.
  bool is_within_line_ = false;
  std::uint64_t skipped_ = 0;
  std::string held_;
};

// Where commands and cells leave the output that was cut. File calls reach only the volume.
bool IsSavedOutput(std::string_view path) {
  return (path.starts_with("/var/log/sandlot/") || path.starts_with("/var/tmp/sandlot-")) &&
         !path.contains("..");
}

Result<> ReadSavedOutput(ToolCall& call, std::string_view path, const LineRange& range) {
  JsonWriter json;
  json.BeginObject().Member("command", fmt::format("tail -n +{} {} | head -c {}", range.first,
                                                   ShellQuoted(path), kMostBytes + 1));
  return call.Ask("exec", json, [&call, range](const Json& record) -> Result<> {
    const std::string bytes = record["stdout"].String();
    if (!bytes.empty()) return call.Answer({.text = PageOf(bytes, range)});
    return Invalid(record["stderr"].String().empty()
                       ? "offset is past the end of the file"
                       : "that output is no longer kept; run the command again");
  });
}

}  // namespace

Result<> ReadForModel(ToolCall& call) {
  LineRange range;
  range.first = std::max<std::uint64_t>(TRY(call.Count("offset", 0, 1)), 1);
  range.count = TRY(call.Count("limit", 1, kMostLines));
  const std::string path = call["path"].String();
  if (IsSavedOutput(path)) return ReadSavedOutput(call, path, range);
  JsonWriter json;
  std::unique_ptr<Stream> stream = TRY(call.Open("read", json.BeginObject().Member("path", path)));
  call.Await(std::make_unique<Reading>(
      std::move(stream), range, call.Then<ToolOutput>(std::bind_front(&ToolCall::Answer, &call))));
  return {};
}

}  // namespace sandlot
