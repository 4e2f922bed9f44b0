#include "archive/format.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <zstd.h>

#include <climits>

#include "base/json.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr const char* kManifest = "manifest.json";
constexpr std::string_view kTop = "workspace";
constexpr std::size_t kBufferBytes = 256 << 10;
constexpr std::size_t kLargestManifest = 64 << 10;
constexpr int kLevel = 1;
constexpr int kLargestWindowLog = 24;

std::unexpected<Error> Damaged(std::string_view cause) {
  return Invalid(fmt::format("the archive is damaged: {}", cause));
}

std::string WithTop(std::string_view path) {
  return path == "." ? std::string(kTop) : fmt::format("{}/{}", kTop, path);
}

Result<std::string> WithoutTop(const char* written) {
  const std::string path = TRY(CleanEntryPath(written != nullptr ? written : ""));
  if (path == kTop) return ".";
  if (path.starts_with(WithTop(""))) return path.substr(kTop.size() + 1);
  return Damaged("it has the entry " + Quoted(ToUtf8(path)));
}

void Count(ArchiveTotals& totals, archive_entry* entry) {
  ++totals.entries;
  if (::archive_entry_filetype(entry) == AE_IFREG && ::archive_entry_hardlink(entry) == nullptr) {
    totals.bytes += ::archive_entry_size(entry);
  }
}

}  // namespace

ByteSource SourceOf(int fd) {
  return [fd, buffer = std::string(kBufferBytes, '\0')]() mutable -> Result<std::string_view> {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (size < 0) return SystemError("read an archive");
    return std::string_view(buffer).substr(0, size);
  };
}

std::string CauseOf(archive* failed) {
  const char* cause = ::archive_error_string(failed);
  return cause != nullptr ? ToUtf8(cause) : "it is cut short";
}

Result<std::string> CleanEntryPath(std::string_view path) {
  std::string clean;
  for (const std::string_view part : Split(path, '/')) {
    if (part == ".." || path.starts_with('/')) {
      return Invalid(fmt::format("the archive's entry {} leads outside it", Quoted(ToUtf8(path))));
    }
    if (part.size() > NAME_MAX)
      return Invalid(fmt::format("the name {} is too long; it may have {} bytes",
                                 Quoted(ToUtf8(part)), NAME_MAX));
    if (part != ".") clean.append(clean.empty() ? "" : "/").append(part);
  }
  return clean.empty() ? "." : clean;
}

ArchiveWriter::ArchiveWriter(ByteSink sink)
    : sink_(std::move(sink)),
      zstd_(::ZSTD_createCCtx(), ::ZSTD_freeCCtx),
      buffer_(kBufferBytes, '\0'),
      tar_(::archive_write_new(), ::archive_write_free) {
  ::ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel, kLevel);
  ::ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
  const auto write = [](archive*, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
    auto& writer = *static_cast<ArchiveWriter*>(self);
    if (!writer.sunk_) return -1;
    writer.sunk_ = writer.Compress({static_cast<const char*>(bytes), size}, /*is_last=*/false);
    return writer.sunk_ ? static_cast<la_ssize_t>(size) : -1;
  };
  ::archive_write_set_format_pax(tar_.get());
  ::archive_write_set_bytes_per_block(tar_.get(), 0);  // zstd has a buffer of its own.
  ::archive_write_open(tar_.get(), this, nullptr, write, nullptr);
}

// An unfinished archive must get no proper end. libarchive leaks unless it is closed, though.
ArchiveWriter::~ArchiveWriter() {
  sunk_ = std::unexpected(Error());
  ::archive_write_close(tar_.get());
}

std::unexpected<Error> ArchiveWriter::Failure() const {
  return sunk_ ? Fail("cannot write an archive: " + CauseOf(tar_.get()))
               : std::unexpected(sunk_.error());
}

Result<> ArchiveWriter::Compress(std::string_view bytes, bool is_last) {
  ZSTD_inBuffer input{.src = bytes.data(), .size = bytes.size()};
  for (std::size_t left = 1; input.pos < input.size || (is_last && left > 0);) {
    ZSTD_outBuffer output{.dst = buffer_.data(), .size = buffer_.size()};
    left = ::ZSTD_compressStream2(zstd_.get(), &output, &input,
                                  is_last ? ZSTD_e_end : ZSTD_e_continue);
    if (::ZSTD_isError(left) != 0)
      return Fail(fmt::format("cannot compress: {}", ::ZSTD_getErrorName(left)));
    if (output.pos > 0) TRY(sink_({buffer_.data(), output.pos}));
  }
  return {};
}

Result<> ArchiveWriter::WriteManifest() {
  if (std::exchange(has_manifest_, true)) return {};
  const std::string text = fmt::format("{{\"format\": {}}}\n", kArchiveFormat);
  const ArchiveEntry entry(::archive_entry_new(), ::archive_entry_free);
  ::archive_entry_set_pathname(entry.get(), kManifest);
  ::archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  ::archive_entry_set_size(entry.get(), static_cast<la_int64_t>(text.size()));
  if (::archive_write_header(tar_.get(), entry.get()) != ARCHIVE_OK) return Failure();
  return Write(text);
}

Result<> ArchiveWriter::Add(archive_entry* entry) {
  TRY(WriteManifest());
  ::archive_entry_copy_pathname(entry, WithTop(::archive_entry_pathname(entry)).c_str());
  if (const char* first_name = ::archive_entry_hardlink(entry)) {
    ::archive_entry_copy_hardlink(entry, WithTop(first_name).c_str());
  }
  Count(totals_, entry);
  // In the C locale, a name that is not ASCII gets a warning and is kept as bytes.
  if (::archive_write_header(tar_.get(), entry) < ARCHIVE_WARN) return Failure();
  return {};
}

Result<> ArchiveWriter::Write(std::string_view bytes) {
  if (::archive_write_data(tar_.get(), bytes.data(), bytes.size()) < 0) return Failure();
  return {};
}

Result<ArchiveTotals> ArchiveWriter::Close() {
  TRY(WriteManifest());
  if (::archive_write_close(tar_.get()) != ARCHIVE_OK) return Failure();
  TRY(Compress({}, /*is_last=*/true));
  return totals_;
}

ArchiveReader::ArchiveReader(ByteSource source)
    : source_(std::move(source)),
      zstd_(::ZSTD_createDCtx(), ::ZSTD_freeDCtx),
      buffer_(kBufferBytes, '\0'),
      tar_(::archive_read_new(), ::archive_read_free) {
  ::ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, kLargestWindowLog);
}

std::unexpected<Error> ArchiveReader::Failure() const {
  return sourced_ ? Damaged(CauseOf(tar_.get())) : std::unexpected(sourced_.error());
}

Result<std::string_view> ArchiveReader::Decompress() {
  ZSTD_outBuffer output{.dst = buffer_.data(), .size = buffer_.size()};
  // With no input it may still have output, so it is asked first.
  while (!is_frame_over_) {
    ZSTD_inBuffer input{.src = input_.data(), .size = input_.size()};
    const std::size_t left = ::ZSTD_decompressStream(zstd_.get(), &output, &input);
    if (::ZSTD_isError(left) != 0) return Damaged(::ZSTD_getErrorName(left));
    input_.remove_prefix(input.pos);
    is_frame_over_ = left == 0;
    if (output.pos > 0 || is_frame_over_) break;
    if (input_.empty()) input_ = TRY(source_());
    if (input_.empty()) return Damaged("it is cut short");
  }
  return std::string_view(buffer_.data(), output.pos);
}

Result<> ArchiveReader::ReadManifest() {
  const auto read = [](archive*, void* self, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<ArchiveReader*>(self);
    const Result<std::string_view> piece = reader.Decompress();
    if (!piece) reader.sourced_ = std::unexpected(piece.error());
    *bytes = reader.buffer_.data();
    return piece ? static_cast<la_ssize_t>(piece->size()) : -1;
  };
  ::archive_read_support_format_tar(tar_.get());
  archive_entry* entry = nullptr;
  if (::archive_read_open(tar_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK ||
      ::archive_read_next_header(tar_.get(), &entry) != ARCHIVE_OK) {
    return Failure();
  }
  std::string text(kLargestManifest, '\0');
  text.resize(std::max<la_ssize_t>(::archive_read_data(tar_.get(), text.data(), text.size()), 0));
  const Json manifest = Json::Parse(text, 8).value_or(Json());
  const int format = ParseNumber<int>(manifest["format"].text()).value_or(0);
  const char* name = ::archive_entry_pathname(entry);
  if (name == nullptr || std::string_view(name) != kManifest || format < 1)
    return Damaged("it does not start with a manifest");
  if (format <= kArchiveFormat) return {};
  return Fail(fmt::format("a newer Sandlot wrote the archive, in format {}", format),
              ErrorKind::kUnsupported);
}

Result<archive_entry*> ArchiveReader::Next() {
  if (!std::exchange(has_manifest_, true)) TRY(ReadManifest());
  archive_entry* entry = nullptr;
  const int status = ::archive_read_next_header(tar_.get(), &entry);
  if (status == ARCHIVE_EOF) {
    while (!is_frame_over_) TRY(Decompress());
    if (!input_.empty() || !TRY(source_()).empty()) return Damaged("it goes on after its end");
    return nullptr;
  }
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return Failure();
  ::archive_entry_copy_pathname(entry, TRY(WithoutTop(::archive_entry_pathname(entry))).c_str());
  if (const char* first_name = ::archive_entry_hardlink(entry)) {
    ::archive_entry_copy_hardlink(entry, TRY(WithoutTop(first_name)).c_str());
  }
  Count(totals_, entry);
  return entry;
}

Result<> ArchiveReader::Read(const std::function<Result<>(std::string_view, std::int64_t)>& take) {
  for (;;) {
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = ::archive_read_data_block(tar_.get(), &bytes, &size, &offset);
    if (status == ARCHIVE_EOF) return {};
    if (status != ARCHIVE_OK) return Failure();
    TRY(take({static_cast<const char*>(bytes), size}, offset));
  }
}

}  // namespace sandlot
