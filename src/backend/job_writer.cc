#include "backend/job_writer.h"

namespace sandlot {
namespace {

constexpr std::size_t kPieceBytes = 65536;

template <class Struct>
std::string BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

JobWriter::JobWriter(const Job& job, const RunLimits& limits)
    : job_(job),
      json_left_(job.payload),
      buffer_(BytesOf(JobHeader{.max_file_bytes = limits.file.bytes(),
                                .memory_bytes = limits.memory.bytes(),
                                .json_bytes = static_cast<std::uint32_t>(job.payload.size()),
                                .file_count = static_cast<std::uint32_t>(job.files.size())})) {
  std::ignore = Refill();  // So that a small job takes one write. The JSON cannot fail.
}

Result<> JobWriter::Refill() {
  if (!json_left_.empty()) {
    const std::string_view piece = json_left_.substr(0, kPieceBytes);
    buffer_ += piece;
    json_left_.remove_prefix(piece.size());
  } else if (left_of_file_ > 0) {
    buffer_.resize(std::min(left_of_file_, kPieceBytes));
    const ssize_t size = ::read(file_.get(), buffer_.data(), buffer_.size());
    if (size < 0) return SystemError("read an input file");
    if (size == 0) return Fail("a stored file is shorter than its record says");
    buffer_.resize(size);
    left_of_file_ -= size;
  } else if (next_file_ < job_.files.size()) {
    const InputFile& input = job_.files[next_file_++];
    if (input.open) file_ = TRY(input.open());
    left_of_file_ = input.size;
    buffer_ = BytesOf(Frame{.kind = input.kind,
                            .path_bytes = static_cast<std::uint16_t>(input.path.size()),
                            .size = input.size + input.link.size()}) +
              input.path + input.link;
  }
  return {};
}

Result<std::string_view> JobWriter::Peek() {
  if (buffer_.empty()) TRY(Refill());
  return buffer_;
}

void JobWriter::Advance(std::size_t size) {
  buffer_.erase(0, size);
  sent_ += size;
}

}  // namespace sandlot
