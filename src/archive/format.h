// Sandlot's archive, for workspaces and skills alike: a pax tar in one zstd frame with a checksum.
// Its first entry is `manifest.json`, {"format": 1}; all others are `workspace` and what is in it.
// Names are bytes. The agent and the daemon share this code.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.h"

struct archive;
struct archive_entry;
struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace sandlot {

inline constexpr int kArchiveFormat = 1;

// Gives an empty piece at the end. A piece lasts until the next call.
using ByteSource = std::function<Result<std::string_view>()>;
ByteSource SourceOf(int fd);

struct ArchiveTotals {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  bool operator==(const ArchiveTotals&) const = default;
};

using Libarchive = std::unique_ptr<archive, int (*)(archive*)>;
using ArchiveEntry = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;
std::string CauseOf(archive* failed);

// For both classes an entry's path and hard link are relative to the top, whose own path is ".".
class ArchiveWriter {
 public:
  explicit ArchiveWriter(ByteSink sink);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  Result<> Add(archive_entry* entry);  // It changes the entry.
  Result<> Write(std::string_view bytes);
  Result<ArchiveTotals> Close();

 private:
  Result<> WriteManifest();
  Result<> Compress(std::string_view bytes, bool is_last);
  std::unexpected<Error> Failure() const;

  ByteSink sink_;
  Result<> sunk_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> zstd_;
  std::string buffer_;
  Libarchive tar_;
  bool has_manifest_ = false;
  ArchiveTotals totals_;
};

// It fails with kInvalidRequest for what is damaged or no archive, and kUnsupported for a newer
// one.
class ArchiveReader {
 public:
  explicit ArchiveReader(ByteSource source);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  // Null at the end, and only then has the checksum been checked. No path leaves the top.
  Result<archive_entry*> Next();

  // What lies between the pieces is a hole.
  Result<> Read(const std::function<Result<>(std::string_view, std::int64_t offset)>& take);

  const ArchiveTotals& totals() const { return totals_; }

 private:
  Result<> ReadManifest();
  Result<std::string_view> Decompress();
  std::unexpected<Error> Failure() const;

  ByteSource source_;
  Result<> sourced_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string_view input_;
  std::string buffer_;
  bool is_frame_over_ = false;
  Libarchive tar_;
  bool has_manifest_ = false;
  ArchiveTotals totals_;
};

// Without empty and "." parts, or "." itself. Fails if it is absolute or has "..".
Result<std::string> CleanEntryPath(std::string_view path);

}  // namespace sandlot
