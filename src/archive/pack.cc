// libarchive's own walker makes four times the system calls, and waits for each file's first block.

#include <archive_entry.h>
#include <dirent.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <map>
#include <vector>

#include "archive/tree.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kFilesAhead = 64;
constexpr off_t kBytesAheadOfEach = 1 << 20;
constexpr off_t kPieceBytes = 256 << 10;
constexpr int kOpenFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

struct Found {
  std::string path;
  struct stat status{};
  UniqueFd file;
  std::string target;  // Of a symbolic link.
  std::map<std::string, std::string> attributes;
};

std::unexpected<Error> Unreadable(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return Fail("cannot read " + Quoted(ToUtf8(path)) + ": " + cause, ErrorKind::kForbidden);
}

// Those that a guest can set.
bool ReadAttributes(Found& found) {
  const int file = found.file.get();
  const auto read = [](std::string& into, const auto& call) {
    ssize_t size = call(nullptr, 0);
    into.resize(std::max<ssize_t>(size, 0));
    if (size > 0) size = call(into.data(), into.size());
    return size >= 0;
  };
  std::string names;
  if (!read(names, std::bind_front(::flistxattr, file))) return errno == ENOTSUP;
  for (const std::string_view listed : Split(names, '\0')) {
    const std::string name(listed);
    if (!name.starts_with("user.") && !name.starts_with("system.posix_acl_")) continue;
    if (!read(found.attributes[name], std::bind_front(::fgetxattr, file, name.c_str())))
      return false;
  }
  return true;
}

// A directory comes before what is in it.
class Walker {
 public:
  Walker(Locked locked, Tree tree) : opens_locked_(locked == Locked::kOpenMeanwhile), tree_(tree) {}

  Result<> Enter(const std::string& path, UniqueFd directory, mode_t mode) {
    Level& level = levels_.emplace_back();
    if (opens_locked_ && (mode & S_IXUSR) == 0 && ::fchmod(directory.get(), mode | S_IXUSR) == 0)
      level.mode = mode;
    level.prefix = path == "." ? "" : path + "/";
    level.stream.reset(::fdopendir(directory.get()));
    if (!level.stream) return Unreadable(path);
    level.fd = directory.Release();
    for (;;) {
      errno = 0;
      const dirent* entry = ::readdir(level.stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != ".." && (path != "." || name != kIncomingDirectory))
        level.names.emplace_back(entry->d_ino, entry->d_type, name);
    }
    if (errno != 0) return Unreadable(path);
    std::ranges::sort(level.names, std::greater());  // Much as they lie on the disk.
    return {};
  }

  // Its path is empty at the end.
  Result<Found> Next() {
    while (!levels_.empty()) {
      Level& level = levels_.back();
      if (level.names.empty()) {
        if (level.mode != 0) ::fchmod(level.fd, level.mode);
        levels_.pop_back();
        continue;
      }
      const auto [inode, type, name] = std::move(level.names.back());
      level.names.pop_back();
      Found found{.path = level.prefix + name};
      if (!Examine(level.fd, name.c_str(), type, found)) {
        if (errno == ENOENT) continue;
        return Unreadable(found.path);
      }
      const mode_t mode = found.status.st_mode;
      if (tree_ == Tree::kWholeDisk) {
        if (S_ISCHR(mode) && found.status.st_rdev == 0) return found;  // A whiteout.
        if (found.file && !ReadAttributes(found)) return Unreadable(found.path);
      }
      if (S_ISDIR(mode)) TRY(Enter(found.path, std::move(found.file), mode));
      if (S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode)) return found;
    }
    return Found();
  }

 private:
  struct Level {
    std::string prefix;
    int fd = AT_FDCWD;  // The stream's.
    mode_t mode = 0;    // To put back.
    std::unique_ptr<DIR, int (*)(DIR*)> stream{nullptr, ::closedir};
    std::vector<std::tuple<ino_t, unsigned char, std::string>> names;
  };

  static UniqueFd OpenLocked(int parent, const char* name) {
    struct stat status{};
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        ::fchmodat(parent, name, status.st_mode | S_IRUSR, 0) != 0) {
      return {};
    }
    UniqueFd file(::openat(parent, name, kOpenFlags));
    return ::fchmodat(parent, name, status.st_mode, 0) == 0 ? std::move(file) : UniqueFd();
  }

  bool Examine(int parent, const char* name, unsigned char type, Found& found) const {
    if (type != DT_REG) {
      if (::fstatat(parent, name, &found.status, AT_SYMLINK_NOFOLLOW) != 0) return false;
      type = IFTODT(found.status.st_mode);
    }
    if (type == DT_LNK) {
      found.target.resize(PATH_MAX);
      const ssize_t size = ::readlinkat(parent, name, found.target.data(), found.target.size());
      found.target.resize(std::max<ssize_t>(size, 0));
      return size >= 0;
    }
    if (type != DT_REG && type != DT_DIR) return true;
    found.file = UniqueFd(::openat(parent, name, kOpenFlags));
    if (!found.file && errno == EACCES && opens_locked_) found.file = OpenLocked(parent, name);
    return found.file && ::fstat(found.file.get(), &found.status) == 0;
  }

  bool opens_locked_;
  Tree tree_;
  std::vector<Level> levels_;
};

using Extents = std::vector<std::pair<off_t, off_t>>;  // Starts and ends.

Extents DataOf(const Found& found) {
  const off_t size = found.status.st_size;
  if (found.status.st_blocks * 512 >= size) return {{0, size}};
  Extents extents;
  for (off_t end = 0; end < size;) {
    const off_t start = ::lseek(found.file.get(), end, SEEK_DATA);
    if (start >= size || (start < 0 && errno == ENXIO)) break;
    end = std::min(::lseek(found.file.get(), start, SEEK_HOLE), size);
    if (start < 0 || end <= start) return {{0, size}};
    extents.emplace_back(start, end);
  }
  return extents.empty() ? Extents{{0, 0}} : extents;
}

class Packer {
 public:
  explicit Packer(ByteSink sink) : writer_(std::move(sink)) {}

  Result<> Add(const Found& found) {
    const struct stat& status = found.status;
    archive_entry* entry = ::archive_entry_clear(entry_.get());
    ::archive_entry_copy_pathname(entry, found.path.c_str());
    ::archive_entry_set_mode(entry, status.st_mode);
    ::archive_entry_set_uid(entry, status.st_uid);
    ::archive_entry_set_gid(entry, status.st_gid);
    ::archive_entry_set_mtime(entry, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    if (status.st_nlink > 1 && !S_ISDIR(status.st_mode)) {
      const auto [first, is_new] =
          first_names_.try_emplace({status.st_dev, status.st_ino}, found.path);
      if (!is_new) ::archive_entry_copy_hardlink(entry, first->second.c_str());
      if (!is_new) return writer_.Add(entry);
    }
    for (const auto& [name, value] : found.attributes) {
      ::archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
    }
    if (S_ISLNK(status.st_mode)) ::archive_entry_copy_symlink(entry, found.target.c_str());
    if (!S_ISREG(status.st_mode)) return writer_.Add(entry);

    ::archive_entry_set_size(entry, status.st_size);
    const Extents extents = DataOf(found);
    if (extents != Extents{{0, status.st_size}}) {
      for (const auto& [start, end] : extents)
        ::archive_entry_sparse_add_entry(entry, start, end - start);
    }
    TRY(writer_.Add(entry));
    off_t written = 0;
    for (const auto& [start, end] : extents) {
      TRY(WriteZeros(start - written));
      written = TRY(Copy(found, start, end));
    }
    return WriteZeros(status.st_size - written);
  }

  Result<ArchiveTotals> Close() { return writer_.Close(); }

 private:
  // Gives how far it came, which is short if the file has shrunk.
  Result<off_t> Copy(const Found& found, off_t at, off_t end) {
    while (at < end) {
      const ssize_t size =
          ::pread(found.file.get(), buffer_.data(), std::min(end - at, kPieceBytes), at);
      if (size < 0) return Unreadable(found.path);
      if (size == 0) break;
      TRY(writer_.Write(std::string_view(buffer_).substr(0, size)));
      at += size;
    }
    return at;
  }

  // The tar writer wants the zeros of a hole too, though it does not store them.
  Result<> WriteZeros(off_t count) {
    static const std::string zeros(kPieceBytes, '\0');
    for (; count > 0; count -= kPieceBytes)
      TRY(writer_.Write(std::string_view(zeros).substr(0, count)));
    return {};
  }

  ArchiveWriter writer_;
  ArchiveEntry entry_{::archive_entry_new(), ::archive_entry_free};
  std::string buffer_ = std::string(kPieceBytes, '\0');
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
};

}  // namespace

Result<ArchiveTotals> PackTree(const std::string& directory, ByteSink sink, Locked locked,
                               Tree tree) {
  std::deque<Found> ahead(1);
  Found& top = ahead.front();
  top.path = ".";
  top.file = TRY(Open(directory, O_RDONLY | O_DIRECTORY));
  if (::fstat(top.file.get(), &top.status) != 0) return Unreadable(directory);
  Walker walker(locked, tree);
  TRY(walker.Enter(top.path, std::move(top.file), top.status.st_mode));
  Packer packer(std::move(sink));
  for (; !ahead.empty(); ahead.pop_front()) {
    // In bursts, so that the disk is woken once for many.
    for (const bool is_low = ahead.size() <= kFilesAhead / 2;
         is_low && ahead.size() < kFilesAhead;) {
      Found found = TRY(walker.Next());
      if (found.path.empty()) break;
      if (found.file) ::posix_fadvise(found.file.get(), 0, kBytesAheadOfEach, POSIX_FADV_WILLNEED);
      ahead.push_back(std::move(found));
    }
    TRY(packer.Add(ahead.front()));
  }
  return packer.Close();
}

Result<ArchiveTotals> PackFiles(ByteSink sink,
                                const std::function<Result<>(const AddFile&)>& list) {
  Packer packer(std::move(sink));
  TRY(list([&packer](const std::string& path, int file) -> Result<> {
    Found found{.path = path, .file = UniqueFd(::fcntl(file, F_DUPFD_CLOEXEC, 0))};
    if (::fstat(found.file.get(), &found.status) != 0) return Unreadable(path);
    if (!S_ISREG(found.status.st_mode)) return Fail(Quoted(path) + " is not a regular file");
    found.status.st_nlink = 1;
    return packer.Add(found);
  }));
  return packer.Close();
}

}  // namespace sandlot
