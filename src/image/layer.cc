#include "image/layer.h"

#include <archive.h>
#include <archive_entry.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <memory>
#include <set>

#include "base/files.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOpaque = ".wh..wh..opq";
constexpr std::size_t kReadBytes = 1 << 16;

// Absolute, so that ".." cannot lead above the root.
fs::path Normal(const char* written) {
  const fs::path path = (fs::path("/") / (written != nullptr ? written : "")).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

std::string PathBeneath(int directory, const std::string& name) {
  return fmt::format("/proc/self/fd/{}/{}", directory, name);
}

Result<> Remove(int directory, const std::string& name) {
  if (name.empty() || name == "." || name == "..") return Fail("the archive has a bad whiteout");
  if (::unlinkat(directory, name.c_str(), 0) == 0 || errno == ENOENT) return {};
  std::error_code error;
  fs::remove_all(PathBeneath(directory, name), error);
  if (error) return Fail("cannot remove " + name + ": " + error.message());
  return {};
}

class Unpacker {
 public:
  Unpacker(UniqueFd root, Progress* progress) : root_(std::move(root)), progress_(progress) {}

  Result<> Unpack(int file) {
    ::archive_read_support_format_tar(archive_.get());
    ::archive_read_support_filter_gzip(archive_.get());
    ::archive_read_support_filter_xz(archive_.get());
    ::archive_read_support_filter_zstd(archive_.get());
    if (::archive_read_open_fd(archive_.get(), file, kReadBytes) != ARCHIVE_OK) return Damaged();
    archive_entry* entry = nullptr;
    for (int status = 0;
         (status = ::archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF;) {
      // A warning is about a name that the locale cannot show. It is kept as it is.
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return Damaged();
      if (progress_ != nullptr) progress_->Add(::archive_entry_size(entry));
      TRY(Apply(entry));
    }
    return ReadPieces(file, "an archive", [](std::string_view) { return Result<>(); });
  }

 private:
  std::unexpected<Error> Damaged() const {
    const char* cause = ::archive_error_string(archive_.get());
    return Fail(fmt::format("not a whole tar archive: {}", cause != nullptr ? cause : "cut short"));
  }

  Result<UniqueFd> MakeDirectories(const fs::path& path) const {
    Result<UniqueFd> directory = OpenInRoot(root_.get(), path, O_PATH | O_DIRECTORY);
    // Each missing parent costs a copy of the path.
    if (directory || !path.has_filename() || path.native().size() >= PATH_MAX) return directory;
    const UniqueFd parent = TRY(MakeDirectories(path.parent_path()));
    if (::mkdirat(parent.get(), path.filename().c_str(), 0755) != 0 ||
        ::fchmodat(parent.get(), path.filename().c_str(), 0755, 0) != 0) {
      return SystemError("create", path.string());
    }
    return OpenInRoot(root_.get(), path, O_PATH | O_DIRECTORY);
  }

  Result<> Apply(archive_entry* entry) {
    const fs::path path = Normal(::archive_entry_pathname(entry));
    const std::string name = path.filename();
    if (name.empty()) return {};
    const UniqueFd parent = TRY(MakeDirectories(path.parent_path()));
    if (name == kOpaque) return RemoveOlder(path.parent_path());
    if (name.starts_with(kWhiteoutPrefix)) {
      return Remove(parent.get(), name.substr(kWhiteoutPrefix.size()));
    }
    for (fs::path above = path; written_.insert(above).second;) above = above.parent_path();
    struct stat old{};
    const bool exists = ::fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !(S_ISDIR(old.st_mode) && ::archive_entry_filetype(entry) == AE_IFDIR)) {
      TRY(Remove(parent.get(), name));
    }
    if (const char* first_name = ::archive_entry_hardlink(entry)) {
      const fs::path target = Normal(first_name);
      const UniqueFd from =
          TRY(OpenInRoot(root_.get(), target.parent_path(), O_PATH | O_DIRECTORY));
      if (::linkat(from.get(), target.filename().c_str(), parent.get(), name.c_str(), 0) == 0)
        return {};
      return SystemError("link", path.string());
    }
    return Create(entry, parent.get(), name);
  }

  Result<> Create(archive_entry* entry, int parent, const std::string& name) {
    const auto type = ::archive_entry_filetype(entry);
    if (type == AE_IFREG) {
      const UniqueFd file = TRY(Open(name, O_WRONLY | O_CREAT | O_EXCL, parent));
      TRY(CopyData(file.get(), name));
    } else if (type == AE_IFDIR) {
      if (::mkdirat(parent, name.c_str(), 0700) != 0 && errno != EEXIST)
        return SystemError("create", name);
    } else if (const char* target = ::archive_entry_symlink(entry)) {
      if (::symlinkat(target, parent, name.c_str()) != 0) return SystemError("create", name);
    } else {
      return {};
    }
    // Only root may, and only for ids that it has; to runs, all owners are alike.
    std::ignore = ::fchownat(parent, name.c_str(), ::archive_entry_uid(entry),
                             ::archive_entry_gid(entry), AT_SYMLINK_NOFOLLOW);
    if (type == AE_IFREG || type == AE_IFDIR) {
      // No set-user-ID bit, and the owner can always read it and remove it.
      const mode_t mode =
          (::archive_entry_perm(entry) & 01777U) | (type == AE_IFDIR ? 0700U : 0400U);
      if (::fchmodat(parent, name.c_str(), mode, 0) != 0)
        return SystemError("set the mode of", name);
    }
    // Python takes a compiled module only if its source has the time that it had then.
    const timespec time{.tv_sec = ::archive_entry_mtime(entry), .tv_nsec = 0};
    ::utimensat(parent, name.c_str(), std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW);
    return {};
  }

  Result<> CopyData(int file, const std::string& name) {
    for (std::array<char, kReadBytes> buffer;;) {
      const la_ssize_t size = ::archive_read_data(archive_.get(), buffer.data(), buffer.size());
      if (size < 0) return Damaged();
      if (size == 0) return {};
      TRY(WriteAll(file, std::string_view(buffer.data(), size), name));
    }
  }

  // Empties a directory of all that is not from this layer.
  Result<> RemoveOlder(const fs::path& path) {
    const UniqueFd directory = TRY(OpenInRoot(root_.get(), path, O_PATH | O_DIRECTORY));
    std::error_code ignored;
    for (const auto& child : fs::directory_iterator(PathBeneath(directory.get(), ""), ignored)) {
      const fs::path name = child.path().filename();
      if (!written_.contains(path / name)) {
        TRY(Remove(directory.get(), name));
      } else if (fs::is_directory(child.symlink_status(ignored))) {
        TRY(RemoveOlder(path / name));
      }
    }
    return {};
  }

  UniqueFd root_;
  Progress* progress_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{::archive_read_new(), ::archive_read_free};
  std::set<std::string> written_;
};

}  // namespace

Result<UniqueFd> OpenInRoot(int root, const std::string& path, int flags) {
  const open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC),
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  for (;;) {
    UniqueFd file(static_cast<int>(::syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
    if (file) return file;
    // A rename anywhere on the host can make the kernel give up on "..".
    if (errno != EAGAIN) return SystemError("open", path);
  }
}

Result<> ApplyLayer(int archive, const std::string& root, Progress* progress) {
  TRY(CreateDirectories(root));
  if (::chmod(root.c_str(), 0755) != 0) return SystemError("set the mode of", root);
  return Unpacker(TRY(Open(root, O_PATH | O_DIRECTORY)), progress).Unpack(archive);
}

}  // namespace sandlot
