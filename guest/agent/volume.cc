#include "agent/volume.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <climits>

#include "agent/owners.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

int VolumeFd() {
  static const UniqueFd volume(::open(std::string(kVolumePath).c_str(), O_PATH | O_CLOEXEC));
  return volume.get();
}

std::optional<std::uint64_t> MountOf(int fd) {
  struct statx status{};
  if (::statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) != 0) return std::nullopt;
  return (status.stx_mask & STATX_MNT_ID) != 0 ? std::optional(status.stx_mnt_id) : std::nullopt;
}

// `shown` is the path that the caller gave.
Result<UniqueFd> LocateFrom(int directory, const std::string& path, std::string_view shown) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
  UniqueFd found(static_cast<int>(
      ::syscall(SYS_openat2, directory, path.empty() ? "." : path.c_str(), &how, sizeof how)));
  if (!found) return FileError("find", shown);
  if (IsOnVolume(found)) return found;
  if (shown.starts_with('/')) {
    struct statfs kind{};
    if (::fstatfs(found.get(), &kind) == 0 && kind.f_type != PROC_SUPER_MAGIC) return found;
    return Fail(Quoted(ToUtf8(shown)) + " is in /proc; read that with a command",
                ErrorKind::kForbidden);
  }
  return Fail(fmt::format("{} leads outside {}", Quoted(ToUtf8(shown)), kVolumePath),
              ErrorKind::kForbidden);
}

Result<UniqueFd> Reopen(const UniqueFd& located, int flags, std::string_view shown) {
  UniqueFd opened(::open(ProcPath(located.get()).c_str(), flags | O_RDONLY | O_CLOEXEC));
  if (!opened) return FileError("open", shown);
  return opened;
}

// The parent keeps its final slash.
std::pair<std::string, std::string> SplitLast(const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  return {path.substr(0, name), path.substr(name)};
}

Result<Entry> EntryIn(Result<UniqueFd> (*open_parent)(const std::string&),
                      const std::string& path) {
  if (path.empty()) return Invalid(fmt::format("this cannot be done to {} itself", kVolumePath));
  if (path == "/") return Invalid("this cannot be done to / itself");
  auto [parent, name] = SplitLast(path);
  if (parent.size() > 1) parent.pop_back();
  return Entry{.parent = TRY(open_parent(parent)), .name = std::move(name)};
}

std::optional<std::string> ReadLink(int parent, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = ::readlinkat(parent, name.c_str(), target.data(), target.size());
  return size < 0 ? std::nullopt : std::optional(target.substr(0, size));
}

std::optional<WallTime> BirthOf(int parent, const std::string& name) {
  struct statx status{};
  ::statx(parent, name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status);
  if ((status.stx_mask & STATX_BTIME) == 0) return std::nullopt;
  return WallTime(std::chrono::seconds(status.stx_btime.tv_sec) +
                  std::chrono::microseconds(status.stx_btime.tv_nsec / 1000));
}

}  // namespace

std::unexpected<Error> FileError(std::string_view step, std::string_view path) {
  const int cause = errno;
  const std::string shown = Quoted(ToUtf8(path.empty() ? kVolumePath : path));
  errno = cause;
  Error error = SystemError(step, shown).error();
  using enum ErrorKind;
  if (cause == ENOENT) error.kind = kNotFound;
  if (cause == EACCES || cause == EPERM || cause == EROFS) error.kind = kForbidden;
  if (cause == ELOOP || cause == ENAMETOOLONG || cause == EINVAL) error.kind = kInvalidRequest;
  if (cause == EEXIST || cause == EISDIR || cause == ENOTDIR || cause == ENOTEMPTY ||
      cause == EBUSY || cause == EXDEV)
    error.kind = kConflict;
  if (error.kind == kStorageFull) error.message += " (limits.disk_mib)";
  return std::unexpected(std::move(error));
}

std::string ProcPath(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

Result<UniqueFd> Locate(const std::string& path) { return LocateFrom(VolumeFd(), path, path); }

std::string RealPathOf(const UniqueFd& located) {
  const std::string path = ReadLink(AT_FDCWD, ProcPath(located.get())).value_or("");
  // One that is too long to tell matches no other.
  if (!path.starts_with(kVolumePath)) return "/";
  return path.substr(std::min(path.size(), kVolumePath.size() + 1));
}

bool IsOnVolume(const UniqueFd& located) {
  const auto mount = MountOf(located.get());
  if (!mount || mount != MountOf(VolumeFd())) return false;
  // In a provider's sandbox it may be a directory like any other.
  static const bool is_on_root = mount == MountOf(UniqueFd(::open("/", O_PATH | O_CLOEXEC)).get());
  if (!is_on_root) return true;
  const std::string path = ReadLink(AT_FDCWD, ProcPath(located.get())).value_or("") + "/";
  return path.starts_with(fmt::format("{}/", kVolumePath));
}

bool IsDirectory(const UniqueFd& located) {
  struct stat status{};
  return ::fstat(located.get(), &status) == 0 && S_ISDIR(status.st_mode);
}

Result<UniqueFd> OpenFile(const std::string& path) { return OpenFile(TRY(Locate(path)), path); }

Result<UniqueFd> OpenFile(const UniqueFd& located, const std::string& shown) {
  struct stat status{};
  if (::fstat(located.get(), &status) == 0 && S_ISREG(status.st_mode))
    return Reopen(located, 0, shown);
  return Fail(fmt::format("{} is {}", Quoted(ToUtf8(shown)),
                          S_ISDIR(status.st_mode) ? "a directory" : "not a regular file"),
              ErrorKind::kConflict);
}

Result<UniqueFd> OpenDirectory(const std::string& path) {
  return Reopen(TRY(Locate(path)), O_DIRECTORY, path);
}

Result<UniqueFd> MakeDirectories(const std::string& path) {
  if (Result<UniqueFd> existing = OpenDirectory(path)) return existing;
  UniqueFd directory = TRY(OpenDirectory(path.starts_with('/') ? "/" : ""));
  for (const std::string_view part : Split(path, '/')) {
    const std::string name(part);
    const bool is_new = ::mkdirat(directory.get(), name.c_str(), 0755) == 0;
    if (is_new ? ::fsync(directory.get()) != 0 : errno != EEXIST) return FileError("create", path);
    directory = TRY(Reopen(TRY(LocateFrom(directory.get(), name, path)), O_DIRECTORY, path));
  }
  return directory;
}

Result<Entry> FindEntry(const std::string& path) { return EntryIn(OpenDirectory, path); }
Result<Entry> MakeRoomForEntry(const std::string& path) { return EntryIn(MakeDirectories, path); }

Result<Entry> FollowLinks(Entry entry, const std::string& path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    const std::optional<std::string> target = ReadLink(entry.parent.get(), entry.name);
    if (!target) return entry;
    auto [parent, name] = SplitLast(*target);
    entry.parent =
        TRY(Reopen(TRY(LocateFrom(entry.parent.get(), parent, path)), O_DIRECTORY, path));
    entry.name = name.empty() || name == ".." ? "." : std::move(name);
  }
  errno = ELOOP;
  return FileError("find", path);
}

Result<Json> DescribeEntry(int parent, const std::string& name, const std::string& path) {
  struct stat status{};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
    return FileError("find", path);
  const char* type = S_ISREG(status.st_mode) ? "file" : "other";
  if (S_ISDIR(status.st_mode)) type = "directory";
  if (S_ISLNK(status.st_mode)) type = "link";
  const WallTime modified(std::chrono::seconds(status.st_mtim.tv_sec) +
                          std::chrono::microseconds(status.st_mtim.tv_nsec / 1000));
  JsonWriter json;
  json.BeginObject().Member("path", ToUtf8(path)).Member("name", ToUtf8(SplitLast(path).second));
  json.Member("type", type).Member("size", status.st_size);
  json.Member("mode", fmt::format("{:03o}", status.st_mode & ALLPERMS));
  json.Member("modified_at", FormatTime(modified));
  if (path.starts_with('/')) {
    json.Member("owner", NameOfOwner(kUserTable, status.st_uid));
    json.Member("group", NameOfOwner(kGroupTable, status.st_gid));
    json.Member("created_at", FormatTime(BirthOf(parent, name).value_or(modified)));
  }
  if (S_ISLNK(status.st_mode)) json.Member("target", ToUtf8(ReadLink(parent, name).value_or("")));
  return json.EndObject().TakeJson();
}

}  // namespace sandlot::agent
