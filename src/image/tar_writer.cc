#include "image/tar_writer.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/files.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

constexpr int kBlockBytes = 1 << 16;

Result<> Walk(const std::string& root, const std::string& prefix, dev_t device,
              const TreeVisitor& visit) {
  std::error_code error;
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(root + prefix, error)) {
    paths.push_back(prefix + entry.path().filename().string());
  }
  if (error) return Fail("cannot list " + root + prefix + ": " + error.message());
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    struct stat status{};
    if (::lstat((root + path).c_str(), &status) != 0) return SystemError("examine", root + path);
    const bool is_directory = S_ISDIR(status.st_mode);
    // On an overlay, only directories tell their file system truly.
    if (is_directory ? status.st_dev != device
                     : !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
      continue;
    }
    TRY(visit(path, status));
    if (is_directory) TRY(Walk(root, path + "/", device, visit));
  }
  return {};
}

}  // namespace

Result<> WalkTree(const std::string& root, const TreeVisitor& visit) {
  struct stat status{};
  if (::stat(root.c_str(), &status) != 0) return SystemError("examine", root);
  return Walk(root + "/", "", status.st_dev, visit);
}

TarWriter::TarWriter(ByteSink sink) : sink_(std::move(sink)), archive_(::archive_write_new()) {
  const auto write = [](archive*, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
    auto& writer = *static_cast<TarWriter*>(self);
    if (!writer.sunk_) return -1;
    writer.sunk_ = writer.sink_(std::string_view(static_cast<const char*>(bytes), size));
    return writer.sunk_ ? static_cast<la_ssize_t>(size) : -1;
  };
  ::archive_write_set_format_gnutar(archive_);  // It takes names as bytes, whatever the locale.
  ::archive_write_set_bytes_per_block(archive_, kBlockBytes);
  ::archive_write_set_bytes_in_last_block(archive_, 1);
  ::archive_write_open(archive_, this, nullptr, write, nullptr);
}

// An unfinished archive must get no proper end. libarchive leaks unless it is closed, though.
TarWriter::~TarWriter() {
  sunk_ = std::unexpected(Error());
  ::archive_write_close(archive_);
  ::archive_write_free(archive_);
}

std::unexpected<Error> TarWriter::Failure() const {
  if (!sunk_) return std::unexpected(sunk_.error());
  const char* cause = ::archive_error_string(archive_);
  return Fail(std::string("cannot write an archive: ") +
              (cause != nullptr ? cause : "a file grew"));
}

Result<> TarWriter::WriteHeader(const std::string& path, const struct stat& status,
                                const std::string& link) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(::archive_entry_new(),
                                                                       ::archive_entry_free);
  ::archive_entry_copy_stat(entry.get(), &status);
  ::archive_entry_copy_pathname(entry.get(), path.c_str());
  if (status.st_uid == ::geteuid()) ::archive_entry_set_uid(entry.get(), 0);
  if (status.st_gid == ::getegid()) ::archive_entry_set_gid(entry.get(), 0);
  if (!link.empty()) {
    (S_ISLNK(status.st_mode) ? ::archive_entry_copy_symlink : ::archive_entry_copy_hardlink)(
        entry.get(), link.c_str());
  }
  if (::archive_write_header(archive_, entry.get()) < ARCHIVE_WARN) return Failure();
  return {};
}

Result<> TarWriter::WriteData(std::string_view bytes) {
  if (std::cmp_equal(::archive_write_data(archive_, bytes.data(), bytes.size()), bytes.size()))
    return {};
  return Failure();
}

Result<> TarWriter::Add(const std::string& root, const std::string& path,
                        const struct stat& status) {
  const std::string full_path = root + "/" + path;
  if (!S_ISREG(status.st_mode)) {
    std::error_code not_a_link;
    return WriteHeader(path, status, fs::read_symlink(full_path, not_a_link));
  }
  if (status.st_nlink > 1) {
    const auto [first, is_new] = first_names_.try_emplace(status.st_ino, path);
    if (!is_new) return WriteHeader(path, status, first->second);
  }
  const UniqueFd file = TRY(Open(full_path, O_RDONLY | O_NOFOLLOW));
  TRY(WriteHeader(path, status, ""));
  return ReadPieces(file.get(), full_path, std::bind_front(&TarWriter::WriteData, this));
}

Result<> TarWriter::AddTree(const std::string& root) {
  return WalkTree(root, std::bind_front(&TarWriter::Add, this, root));
}

Result<> TarWriter::AddFile(const std::string& path, std::uint64_t size,
                            const std::function<Result<>(const ByteSink&)>& write) {
  struct stat status{};
  status.st_mode = S_IFREG | 0644;
  status.st_size = static_cast<off_t>(size);
  TRY(WriteHeader(path, status, ""));
  return write(std::bind_front(&TarWriter::WriteData, this));
}

Result<> TarWriter::AddEntry(const std::string& path, mode_t mode, std::string_view content,
                             uid_t owner) {
  struct stat status{};
  status.st_mode = mode;
  status.st_uid = status.st_gid = owner;
  if (!S_ISREG(mode)) return WriteHeader(path, status, std::string(content));
  status.st_size = std::ssize(content);
  TRY(WriteHeader(path, status, ""));
  return WriteData(content);
}

Result<> TarWriter::Close() {
  if (::archive_write_close(archive_) != ARCHIVE_OK) return Failure();
  return {};
}

}  // namespace sandlot
