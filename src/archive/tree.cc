#include "archive/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include "base/text.h"

namespace sandlot {
namespace {

std::unexpected<Error> DiskError(std::string_view step, std::string_view path, archive* disk) {
  const int cause = ::archive_errno(disk);
  if (cause <= 0)
    return Invalid(fmt::format("cannot {} {}: {}", step, Quoted(ToUtf8(path)), CauseOf(disk)));
  const std::string shown = Quoted(ToUtf8(path));
  errno = cause;
  return SystemError(step, shown);
}

// The tar writer wants the zeros of a hole too, though it does not store them.
Result<> CopyContent(archive* disk, std::string_view path, std::int64_t size,
                     ArchiveWriter& writer) {
  static const std::string zeros(1 << 20, '\0');
  for (std::int64_t written = 0; written < size;) {
    const void* bytes = nullptr;
    std::size_t count = 0;
    la_int64_t offset = 0;
    const int status = ::archive_read_data_block(disk, &bytes, &count, &offset);
    if (status == ARCHIVE_EOF) {
      offset = size;
      count = 0;
    } else if (status != ARCHIVE_OK) {
      return DiskError("read", path, disk);
    }
    while (written < offset) {
      const std::string_view hole = std::string_view(zeros).substr(0, offset - written);
      TRY(writer.Write(hole));
      written += std::ssize(hole);
    }
    if (count > 0) TRY(writer.Write({static_cast<const char*>(bytes), count}));
    written += static_cast<std::int64_t>(count);
  }
  return {};
}

bool IsKept(archive_entry* entry) {
  const auto type = ::archive_entry_filetype(entry);
  return type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK || type == AE_IFIFO ||
         ::archive_entry_hardlink(entry) != nullptr;
}

}  // namespace

Result<ArchiveTotals> PackTree(const std::string& directory, ByteSink sink) {
  ArchiveWriter writer(std::move(sink));
  const Libarchive owned(::archive_read_disk_new(), ::archive_read_free);
  archive* disk = owned.get();
  ::archive_read_disk_set_behavior(
      disk, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL | ARCHIVE_READDISK_NO_FFLAGS);
  const std::unique_ptr<archive_entry_linkresolver, void (*)(archive_entry_linkresolver*)> links(
      ::archive_entry_linkresolver_new(), ::archive_entry_linkresolver_free);
  ::archive_entry_linkresolver_set_strategy(links.get(), ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE);
  const std::string top = directory + "/.";
  if (::archive_read_disk_open(disk, top.c_str()) != ARCHIVE_OK)
    return DiskError("open", directory, disk);
  archive_entry* entry = nullptr;
  for (int status = 0; (status = ::archive_read_next_header(disk, &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK && status != ARCHIVE_FATAL && ::archive_errno(disk) == ENOENT)
      continue;
    if (status != ARCHIVE_OK)
      return Fail("cannot read all of the directory: " + CauseOf(disk), ErrorKind::kForbidden);
    const std::string_view whole = ::archive_entry_pathname(entry);
    const std::string path(whole.size() > top.size() ? whole.substr(top.size() + 1) : ".");
    if (!IsKept(entry) || path == kIncomingDirectory) continue;
    ::archive_read_disk_descend(disk);
    ::archive_entry_copy_pathname(entry, path.c_str());
    ::archive_entry_unset_atime(entry);
    ::archive_entry_unset_ctime(entry);
    archive_entry* unused = nullptr;
    ::archive_entry_linkify(links.get(), &entry, &unused);
    const std::int64_t size =
        ::archive_entry_filetype(entry) == AE_IFREG ? ::archive_entry_size(entry) : 0;
    TRY(writer.Add(entry));
    TRY(CopyContent(disk, path, size, writer));
  }
  return writer.Close();
}

Result<ArchiveTotals> UnpackTree(ByteSource source, Owners owners) {
  ArchiveReader reader(std::move(source));
  const Libarchive owned(::archive_write_disk_new(), ::archive_write_free);
  archive* disk = owned.get();
  ::archive_write_disk_set_options(
      disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                (owners == Owners::kOfArchive ? ARCHIVE_EXTRACT_OWNER : 0));
  while (archive_entry* entry = TRY(reader.Next())) {
    if (!IsKept(entry)) continue;
    if (owners == Owners::kCaller)
      ::archive_entry_set_perm(entry, ::archive_entry_perm(entry) & 01777U);
    const std::string path = ::archive_entry_pathname(entry);
    if (::archive_write_header(disk, entry) != ARCHIVE_OK) return DiskError("create", path, disk);
    TRY(reader.Read([&](std::string_view bytes, std::int64_t offset) -> Result<> {
      if (::archive_write_data_block(disk, bytes.data(), bytes.size(), offset) >= 0) return {};
      return DiskError("write", path, disk);
    }));
    if (::archive_write_finish_entry(disk) != ARCHIVE_OK) return DiskError("finish", path, disk);
  }
  // Only now do directories get their modes and times.
  if (::archive_write_close(disk) != ARCHIVE_OK) return DiskError("finish", ".", disk);
  return reader.totals();
}

Result<ArchiveTotals> VerifyArchive(ByteSource source) {
  ArchiveReader reader(std::move(source));
  while (TRY(reader.Next()) != nullptr) {
  }
  return reader.totals();
}

}  // namespace sandlot
