#include "cli/workspace_host.h"

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "image/catalog.h"
#include "jail/host_cgroups.h"
#include "jail/identity.h"
#include "workspace/self_check.h"

namespace sandlot {
namespace {

Result<std::string> FindImage(const ImageCatalog& catalog, const std::string& served,
                              const std::string& name) {
  if (name.empty()) return served;
  const bool is_id = name.size() == ImageId(served).size() &&
                     name.find_first_not_of("0123456789abcdef") == name.npos;
  std::string path = catalog.PathOfName(name).value_or(is_id ? catalog.PathOf(name) : "");
  if (!path.empty() && Exists(path)) return path;
  return Invalid("there is no image " + Quoted(name) + "; see `sandlot image list`");
}

}  // namespace

Result<std::unique_ptr<NativeWorkspaces>> StartWorkspaceBackend(EventLoop& loop,
                                                                const Settings& settings,
                                                                const std::string& image) {
  if (!settings.workspaces.enabled) return Fail("they are turned off (workspaces.enabled)");
  const NativeWorkspaceSettings& native = settings.native_workspaces;
  return NativeWorkspaces::Start(
      loop,
      {.directory = std::filesystem::absolute(settings.storage.directory) / "workspaces",
       .disk_kind = native.disk == "image" ? DiskKind::kImage : DiskKind::kDirectory,
       .total_memory = native.total_memory == MiB() ? MiB{AvailableMemory().count * 3 / 4}
                                                    : native.total_memory,
       // After the ids of runs, and the daemon's.
       .first_host_id = static_cast<std::uint32_t>(settings.first_host_id + (2UL * kGuestIdCount)),
       .max_slots = static_cast<std::uint32_t>(native.running),
       .find_image = std::bind_front(FindImage, ImageCatalog(settings.image.directory), image)});
}

Result<> ProveWorkspaces(const WorkspaceContext& context) {
  const Result<> checked = CheckWorkspaces(context);
  // A full disk says nothing about the host, and passes.
  if (checked || checked.error().kind == ErrorKind::kStorageFull) return {};
  std::string message = checked.error().message;
  if (context.backend->capabilities().disk_limit &&
      (message.contains("loop") || message.contains("disk.ext4"))) {
    message += R"(; without loop devices, set workspaces.disk = "directory")";
  }
  if (message.contains("overlay") || message.contains("id-mapped")) {
    message +=
        "; the data and image directories must be on ext4, XFS or Btrfs (in Docker, volumes), with "
        "Linux 5.19 or later";
  }
  return Fail(message);
}

}  // namespace sandlot
