#include "cli/workspace_host.h"

#include <algorithm>
#include <filesystem>

#include "backend/container/container_workspaces.h"
#include "backend/guest_files.h"
#include "backend/hosted/providers.h"
#include "base/files.h"
#include "base/text.h"
#include "image/catalog.h"
#include "jail/host_cgroups.h"
#include "jail/identity.h"
#include "jail/workspace_launcher.h"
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

Result<std::vector<std::string>> ListImageLines(const ImageCatalog& catalog) {
  const std::vector<ImageEntry> images = TRY(catalog.List());
  std::vector<std::string> lines(images.size());
  std::ranges::transform(images, lines.begin(), &ImageEntry::ToLine);
  return lines;
}

using StartedBackend = Result<std::unique_ptr<LaunchedWorkspaces>>;

StartedBackend StartNativeWorkspaces(EventLoop& loop, const Settings& settings,
                                     const ImageFinder& find_image) {
  const NativeWorkspaceSettings& native = settings.native_workspaces;
  const WorkspaceJailSpec spec{
      .directory = std::filesystem::absolute(settings.storage.directory) / "workspaces",
      .disk_kind = native.disk == "image" ? DiskKind::kImage : DiskKind::kDirectory,
      .agent = AgentProgram().front().content,
      .total_memory =
          native.total_memory == MiB() ? MiB{AvailableMemory().count * 3 / 4} : native.total_memory,
      // After the ids of runs, and the daemon's.
      .first_host_id = static_cast<std::uint32_t>(settings.first_host_id + (2UL * kGuestIdCount)),
      .max_slots = static_cast<std::uint32_t>(native.running),
      .find_image = find_image,
      .host_paths = native.host_paths};
  std::unique_ptr<LauncherProcess> launcher = TRY(ForkWorkspaceLauncher(spec));
  const WorkspaceCapabilities can{.root = true,
                                  .persistent_root = true,
                                  .pause = true,
                                  .disk_limit = spec.disk_kind == DiskKind::kImage,
                                  .is_local = true};
  LaunchedWorkspaces::Host host{.directory = TRY(Open(spec.directory, O_PATH)),
                                .slots = spec.max_slots};
  return std::make_unique<LaunchedWorkspaces>(loop, std::move(launcher), can, std::move(host));
}

StartedBackend StartProvider(EventLoop& loop, const Settings& settings, const Ownership& ownership,
                             const std::string& name) {
  const ProviderOptions options = TRY(CompleteProvider(settings, name));
  const Provider provider = name == "devbox" ? DevboxProvider(options, ownership)
                                             : OpenSandboxProvider(options, ownership);
  const ImageFinder find_image{.path = std::bind_front(FindProvidersImage, options.image)};
  return std::make_unique<LaunchedWorkspaces>(
      loop,
      TRY(ForkContainerWorkspaces(*provider.engine, find_image,
                                  settings.native_workspaces.running)),
      provider.capabilities, LaunchedWorkspaces::Host());
}

StartedBackend StartBackend(EventLoop& loop, const Settings& settings, const std::string& image,
                            const Ownership& ownership, const std::string& name) {
  if (!settings.workspaces.enabled) return Fail("they are turned off (workspaces.enabled)");
  const ImageCatalog catalog(settings.image.directory);
  const ImageFinder find_image{.path = std::bind_front(FindImage, catalog, image),
                               .list = std::bind_front(ListImageLines, catalog)};
  if (name == "native" && settings.is_basic())
    return Fail(R"(native ones need more than isolation = "basic" has)");
  if (name == "native") return StartNativeWorkspaces(loop, settings, find_image);
  if (settings.hosted.Find(name) != nullptr) return StartProvider(loop, settings, ownership, name);
  const bool is_docker = name == "docker";
  const std::unique_ptr<WorkspaceEngine> engine =
      is_docker ? DockerForWorkspaces(settings.docker, ownership, image)
                : KubernetesForWorkspaces(settings.kubernetes, ownership, image);
  std::unique_ptr<LauncherProcess> launcher =
      TRY(ForkContainerWorkspaces(*engine, find_image, settings.native_workspaces.running));
  return std::make_unique<LaunchedWorkspaces>(
      loop, std::move(launcher),
      WorkspaceCapabilities{.root = is_docker, .persistent_root = is_docker, .pause = is_docker},
      LaunchedWorkspaces::Host());
}

}  // namespace

WorkspaceHost::WorkspaceHost(EventLoop& loop, const Settings& settings, const std::string& image,
                             const Ownership& ownership, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    StartedBackend started = StartBackend(loop, settings, image, ownership, name);
    backends_[name] =
        started ? Result<WorkspaceBackend*>(started->get()) : std::unexpected(started.error());
    if (started) started_.push_back(*std::move(started));
  }
}

std::vector<const LauncherProcess*> WorkspaceHost::launchers() const {
  std::vector<const LauncherProcess*> all;
  all.reserve(started_.size());
  for (const auto& backend : started_) all.push_back(&backend->launcher());
  return all;
}

Result<> ProveWorkspaces(const WorkspaceContext& context) {
  const WorkspaceCapabilities can =
      TRY(context.backends.at(context.options.backend))->capabilities();
  const Result<> checked = CheckWorkspaces(context);
  // A full disk says nothing about the host, and passes.
  if (checked || checked.error().kind == ErrorKind::kStorageFull) return {};
  std::string message = checked.error().message;
  if (can.disk_limit && (message.contains("loop") || message.contains("disk.ext4"))) {
    message += R"(; without loop devices, set workspaces.disk = "directory")";
  }
  if (can.is_local && (message.contains("overlay") || message.contains("id-mapped"))) {
    message +=
        "; the data and image directories must be on ext4, XFS or Btrfs (in Docker, volumes), with "
        "Linux 5.19 or later";
  }
  return Fail(message);
}

}  // namespace sandlot
