#include "backup/backup_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kMagic = "sandlot backup ";
constexpr int kBackupFormat = 1;
constexpr std::size_t kLongestHeading = 256;
constexpr std::size_t kTrailerBytes = 65;
constexpr std::uint64_t kReadBytes = 256 << 10;
constexpr std::string_view kTheBackup = "the backup";

ByteSource RangeOf(int file, std::uint64_t at, std::uint64_t end) {
  return [=, buffer = std::string()]() mutable -> Result<std::string_view> {
    buffer.resize(std::min(kReadBytes, end - at));
    const ssize_t size = ::pread(file, buffer.data(), buffer.size(), static_cast<off_t>(at));
    if (size < 0) return SystemError("read", kTheBackup);
    at += size;
    return std::string_view(buffer).substr(0, size);
  };
}

Result<std::string> TrailerFor(int file, std::uint64_t size) {
  Sha256 digest;
  TRY(Drain(RangeOf(file, 0, size), [&digest](std::string_view piece) {
    digest.Add(piece);
    return Result<>();
  }));
  return digest.TakeHex() + "\n";
}

// Without its line break. Empty if there is none.
Result<std::string> LineAt(int file, std::uint64_t at) {
  const ByteSource source = RangeOf(file, at, at + kLongestHeading);
  const std::string_view text = TRY(source());
  return std::string(text.contains('\n') ? text.substr(0, text.find('\n')) : "");
}

std::string HeadingOf(std::string_view name, std::uint64_t size) {
  return fmt::format("{} {:020}\n", name, size);
}

}  // namespace

Result<> Drain(const ByteSource& source, const ByteSink& take) {
  for (;;) {
    const std::string_view piece = TRY(source());
    if (piece.empty()) return {};
    TRY(take(piece));
  }
}

Result<BackupWriter> BackupWriter::Begin(int file) {
  BackupWriter writer(file);
  TRY(writer.Append(fmt::format("{}{}\n", kMagic, kBackupFormat)));
  return writer;
}

Result<> BackupWriter::Append(std::string_view bytes) {
  size_ += bytes.size();
  return WriteAll(file_, bytes, kTheBackup);
}

Result<> BackupWriter::Add(std::string_view name,
                           const std::function<Result<>(const ByteSink&)>& fill) {
  last_heading_ = size_;
  TRY(Append(HeadingOf(name, 0)));
  last_content_ = size_;
  if (Result<> filled = fill(std::bind_front(&BackupWriter::Append, this)); !filled) {
    TRY(WithdrawLast());
    return filled;
  }
  ::lseek(file_, static_cast<off_t>(last_heading_), SEEK_SET);
  TRY(WriteAll(file_, HeadingOf(name, size_ - last_content_), kTheBackup));
  ::lseek(file_, 0, SEEK_END);
  return {};
}

ByteSource BackupWriter::ReadLast() const { return RangeOf(file_, last_content_, size_); }

Result<> BackupWriter::WithdrawLast() {
  size_ = last_content_ = last_heading_;
  if (::ftruncate(file_, static_cast<off_t>(size_)) != 0) return SystemError("write", kTheBackup);
  ::lseek(file_, 0, SEEK_END);
  return {};
}

Result<> BackupWriter::Close() {
  TRY(Append(TRY(TrailerFor(file_, size_))));
  if (::fsync(file_) != 0) return SystemError("save", kTheBackup);
  return {};
}

Result<BackupReader> BackupReader::Open(const std::string& path) {
  UniqueFd file = TRY(sandlot::Open(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return Invalid(path + " is not a regular file");
  const std::string first = TRY(LineAt(file.get(), 0));
  const int format =
      first.starts_with(kMagic) ? ParseNumber<int>(first.substr(kMagic.size())).value_or(0) : 0;
  if (format < 1) return Invalid(path + " is not a backup that `sandlot backup` has written");
  if (format > kBackupFormat) {
    return Fail(fmt::format("a newer Sandlot wrote {}, in format {}", path, format),
                ErrorKind::kUnsupported);
  }
  const std::uint64_t end = std::max<std::uint64_t>(status.st_size, kTrailerBytes) - kTrailerBytes;
  if (TRY(LineAt(file.get(), end)) + "\n" != TRY(TrailerFor(file.get(), end)))
    return Invalid(path + " is damaged or cut short: its checksum does not match");
  return BackupReader(std::move(file), first.size() + 1, end);
}

Result<> BackupReader::ForEach(const std::function<Result<>(const BackupSection&)>& take) const {
  for (std::uint64_t at = start_; at < end_;) {
    const std::string heading = TRY(LineAt(file_.get(), at));
    const std::vector<std::string_view> words = Split(heading, ' ');
    const auto size = words.size() == 2 ? ParseNumber<std::uint64_t>(words[1]) : std::nullopt;
    at += heading.size() + 1;
    if (!size || at > end_ || *size > end_ - at)
      return Invalid("the backup is damaged: it has the section " + Quoted(ToUtf8(heading)));
    TRY(take({std::string(words[0]), RangeOf(file_.get(), at, at + *size)}));
    at += *size;
  }
  return {};
}

}  // namespace sandlot
