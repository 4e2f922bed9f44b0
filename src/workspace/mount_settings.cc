#include "workspace/mount_settings.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

Result<std::string> MountPathIn(const Json& mount, std::string_view name) {
  std::string path = mount[name].String();
  TRY(PlainPath(path));
  if (path.size() <= kLongestMountPath) return path;
  return Invalid(fmt::format("a mount's paths may have {} bytes each", kLongestMountPath));
}

}  // namespace

Result<WorkspaceMounts> ParseMounts(const Json& list) {
  std::map<std::string, WorkspaceMount> by_path;
  for (auto items = list.Items(); auto item = items.Next();) {
    const Json& given = item->value;
    TRY(CheckMountPoint(TRY(MountPathIn(given, "path"))));
    const std::string path = "/" + TRY(PlainPath(given["path"].String()));
    if (by_path.contains(path)) return Invalid(fmt::format("two mounts are at {}", Quoted(path)));
    if (by_path.size() == kMostMounts)
      return Invalid(fmt::format("there may be {} mounts", kMostMounts));
    WorkspaceMount& mount = by_path[path];
    mount.path.Assign(path);
    mount.disk.Assign(given["disk"].String());
    mount.disk_size = {ParseNumber<std::uint64_t>(given["disk_mib"].text()).value_or(0)};
    mount.host_path.Assign(TRY(MountPathIn(given, "host_path")));
    mount.sub_path.Assign(TRY(PlainPath(TRY(MountPathIn(given, "sub_path")))));
    mount.is_read_only = given["read_only"].text() == "true";
  }
  WorkspaceMounts mounts;
  mounts.reserve(by_path.size());
  for (const auto& [path, mount] : by_path) mounts.push_back(mount);
  return mounts;
}

const WorkspaceMount* MountOverVolume(const WorkspaceMounts& mounts) {
  const auto found = std::ranges::find_if(
      mounts, [](const WorkspaceMount& mount) { return mount.path.view() == kVolumePath; });
  return found == mounts.end() ? nullptr : &*found;
}

}  // namespace sandlot
