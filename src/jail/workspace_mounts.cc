#include "jail/workspace_mounts.h"

#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {
namespace {

Result<UniqueFd> MakeDirectoryBeneath(const std::string& top, std::string_view below) {
  UniqueFd directory = TRY(Open(top, O_PATH));
  const std::string plain = TRY(PlainPath(below));
  for (const std::string_view part : Split(plain, '/')) {
    const std::string name(part);
    const bool is_there = ::mkdirat(directory.get(), name.c_str(), 0755) == 0 || errno == EEXIST;
    if (is_there) {
      directory = UniqueFd(
          ::openat(directory.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    }
    if (is_there && directory) continue;
    if (errno == ENOTDIR)
      return Invalid(fmt::format("a mount needs {} to be a directory, and no link", Quoted(name)));
    return Invalid(SystemError("make, for a mount, the directory", Quoted(name)).error().message);
  }
  return directory;
}

}  // namespace

Result<std::string> PlainPath(std::string_view path) {
  std::string plain;
  for (const std::string_view part : Split(path, '/')) {
    if (part == ".." || part.contains('\0'))
      return Invalid(fmt::format("{} has \"..\" or a NUL", Quoted(path)));
    if (part != ".") plain.append(plain.empty() ? "" : "/").append(part);
  }
  return plain;
}

Result<> CheckMountPoint(std::string_view path) {
  const std::string plain = TRY(PlainPath(path));
  const std::string first = plain.substr(0, plain.find('/'));
  if (path.starts_with('/') && !plain.empty() && first != "proc" && first != "dev") return {};
  return Invalid(fmt::format(
      "nothing can be mounted at {}; it takes an absolute path below /, outside /proc and /dev",
      Quoted(path)));
}

Result<HostDirectory> FindHostDirectory(const std::vector<std::string>& allowed,
                                        std::string_view path) {
  const std::string wanted = "/" + TRY(PlainPath(path)) + "/";
  HostDirectory best;
  for (std::string_view entry : allowed) {
    const bool is_read_only = AsciiLower(entry).ends_with(":ro");
    if (is_read_only) entry.remove_suffix(3);
    const std::string top = "/" + TRY(PlainPath(entry));
    if (!wanted.starts_with(top + "/") || top.size() < best.top.size()) continue;
    best = {.top = top, .below = wanted.substr(top.size()), .is_read_only = is_read_only};
  }
  if (path.starts_with('/') && !best.top.empty()) return best;
  return Fail(fmt::format("the host's path {} is not within workspaces.host_paths", Quoted(path)),
              ErrorKind::kForbidden);
}

Result<UniqueFd> CloneBeneath(const std::string& top, std::string_view below, bool is_read_only) {
  const UniqueFd directory = TRY(MakeDirectoryBeneath(top, below));
  UniqueFd tree(
      ::open_tree(directory.get(), "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr flags{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  if (is_read_only) flags.attr_set |= MOUNT_ATTR_RDONLY;
  if (!tree || ::mount_setattr(tree.get(), "", AT_EMPTY_PATH, &flags, sizeof flags) != 0)
    return SystemError("clone the mount of", below);
  return tree;
}

Result<> AttachMount(const UniqueFd& detached, std::string_view path) {
  TRY(CheckMountPoint(path));
  const UniqueFd point = TRY(MakeDirectoryBeneath("/", path));
  if (::move_mount(detached.get(), "", point.get(), "",
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return SystemError("mount", path);
  }
  return {};
}

}  // namespace sandlot
