#include "backend/result_reader.h"

#include <sys/wait.h>

#include <cstring>

namespace sandlot {
namespace {

// What it costs to remember an entry, besides its path.
constexpr std::size_t kEntryBytes = 128;
// For what a runner writes around the outputs, which alone are held to the limit once they are
// read.
constexpr std::size_t kEnvelopeBytes = 64;

std::string_view Take(std::string_view& bytes, std::size_t most) {
  const std::string_view front = bytes.substr(0, most);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

Ending EndingOf(int wait_status) {
  if (WIFSIGNALED(wait_status)) return Signaled{WTERMSIG(wait_status)};
  return Exited{WEXITSTATUS(wait_status)};
}

Result<> ResultReader::Feed(std::string_view bytes) {
  while (!bytes.empty() && !ending_) {
    if (left_of_file_ > 0) {
      TRY(FeedFile(bytes));
    } else if (!frame_.empty() || bytes[0] == '\0') {
      TRY(FeedFrame(bytes));
    } else {
      FeedJson(bytes);
    }
  }
  return {};
}

void ResultReader::CountText(std::size_t size) {
  text_bytes_ += size;
  if (text_bytes_ > limits_.result.bytes() + kEnvelopeBytes) ending_ = Exceeded::kResultSize;
}

void ResultReader::FeedJson(std::string_view& bytes) {
  const std::string_view text = Take(bytes, bytes.find('\0'));
  json_ += text;
  CountText(text.size());
}

Result<> ResultReader::FeedFrame(std::string_view& bytes) {
  Frame frame;
  if (frame_.size() < sizeof frame) frame_ += Take(bytes, sizeof frame - frame_.size());
  if (frame_.size() < sizeof frame) return {};
  std::memcpy(&frame, frame_.data(), sizeof frame);
  if (frame.mark != Frame::kMark || frame.kind > FrameKind::kExit) {
    json_ += std::exchange(frame_, {});  // Which is then not JSON.
    CountText(sizeof frame);
    return {};
  }
  frame_ += Take(bytes, sizeof frame + frame.path_bytes - frame_.size());
  if (frame_.size() < sizeof frame + frame.path_bytes) return {};
  return OnFrame(frame, std::exchange(frame_, {}).substr(sizeof frame));
}

Result<> ResultReader::OnFrame(const Frame& frame, std::string path) {
  if (frame.kind == FrameKind::kExit) {
    ending_ = EndingOf(static_cast<int>(frame.wait_status));
    peak_memory_bytes_ = frame.size << 10U;
    return {};
  }
  CountText(kEntryBytes + path.size());
  if (frame.kind == FrameKind::kFile) {
    if (++file_count_ > limits_.files) ending_ = Exceeded::kFileCount;
    file_bytes_ += frame.size;
    if (frame.size > limits_.file.bytes() || file_bytes_ > limits_.disk.bytes()) {
      ending_ = Exceeded::kFileBytes;
    }
    left_of_file_ = frame.size;
  }
  if (ending_) return {};
  return listener_.OnEntry({.path = std::move(path), .kind = frame.kind, .size = frame.size});
}

Result<> ResultReader::FeedFile(std::string_view& bytes) {
  const std::string_view part = Take(bytes, left_of_file_);
  left_of_file_ -= part.size();
  return listener_.OnFileBytes(part);
}

}  // namespace sandlot
