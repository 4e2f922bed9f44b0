#include "backend/launched_workspaces.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {

namespace {

using Action = WorkspaceRequest::Action;
using Answer = WorkspaceAnswer;

WorkspaceRequest RequestFor(Action action, std::string_view id, std::string_view image = "") {
  WorkspaceRequest request{.action = action};
  request.id.Assign(id);
  request.image.Assign(image);
  return request;
}

WorkspaceRequest RequestFor(Action action, std::string_view id, std::string_view image,
                            const WorkspaceLimits& limits) {
  WorkspaceRequest request = RequestFor(action, id, image);
  request.limits = {
      .memory = limits.memory, .cpu_cores = limits.cpu_cores, .processes = limits.processes};
  request.disk_size = limits.disk;
  return request;
}

template <class T>
auto Converting(WorkspaceBackend::Done<T> done, auto convert) {
  return [done = std::move(done), convert = std::move(convert)](Result<Answer> answer) mutable {
    done(answer ? Result<T>(convert(*answer)) : std::unexpected(answer.error()));
  };
}

Result<std::vector<std::string>> LinesOf(const Answer& answer) {
  const std::string text = TRY(ReadAll(answer.descriptors.at(0).get(), "the launcher's list"));
  const std::vector<std::string_view> lines = Split(text, '\n');
  return std::vector<std::string>(lines.begin(), lines.end());
}

BootedWorkspace InContainer(Answer& answer) {
  return {.channel = std::move(answer.descriptors.at(0)),
          .explain_end = [socket = std::move(answer.descriptors.at(1))] {
            const Result<Answer> last = ReceiveAnswer(socket.get());
            if (last || last.error().kind == ErrorKind::kInternal)
              return Error{"it broke the protocol", ErrorKind::kWorkspaceFailed};
            return last.error();
          }};
}

}  // namespace

Error TooManyRunning(std::size_t count) {
  return {fmt::format("{} workspaces are running, the most that may (workspaces.running)", count),
          ErrorKind::kBusy};
}

LaunchedWorkspaces::LaunchedWorkspaces(EventLoop& loop, std::unique_ptr<LauncherProcess> launcher,
                                       WorkspaceCapabilities capabilities, Host host)
    : loop_(loop),
      launcher_(std::move(launcher)),
      capabilities_(capabilities),
      directory_(std::move(host.directory)) {
  for (std::uint32_t slot = 0; slot < host.slots; ++slot) free_slots_.insert(slot);
}

std::uint64_t LaunchedWorkspaces::FreeBytes() const {
  struct statvfs host{};
  return directory_ && ::fstatvfs(directory_.get(), &host) == 0 ? host.f_bavail * host.f_frsize
                                                                : UINT64_MAX;
}

auto LaunchedWorkspaces::Ask(const WorkspaceRequest& request, Done<Answer> done) -> Started {
  struct Asking final : Operation {
    std::optional<Watch> socket;
  };
  auto asking = std::make_unique<Asking>();
  SocketPair sockets = MakeMessageSockets();
  if (!sockets.ours ||
      !SendMessage(launcher_->socket(), request, std::array{sockets.theirs.get()})) {
    const auto failure = SystemError("reach the launcher");
    return Soon(loop_, [failure, done = std::move(done)]() mutable { done(failure); });
  }
  Watch& socket = asking->socket.emplace(loop_, std::move(sockets.ours));
  socket.WhenReadable(
      [fd = socket.fd(), done = std::move(done)]() mutable { done(ReceiveAnswer(fd)); });
  return asking;
}

auto LaunchedWorkspaces::Order(const WorkspaceRequest& request, Done<> done) -> Started {
  return Ask(request, Converting(std::move(done), [](const Answer&) { return Result<>(); }));
}

auto LaunchedWorkspaces::FindImage(const std::string& name, Done<std::string> done) -> Started {
  if (name.empty() && !default_image_.empty()) {
    return Soon(loop_, [this, done = std::move(done)]() mutable { done(default_image_); });
  }
  return Ask(RequestFor(Action::kFindImage, "none", name),
             Converting(std::move(done), [this, name](const Answer& answer) {
               if (name.empty()) default_image_ = answer.text;
               return answer.text;
             }));
}

auto LaunchedWorkspaces::ListDisks(Done<std::vector<std::string>> done) -> Started {
  return Ask(RequestFor(Action::kListDisks, "none"), Converting(std::move(done), LinesOf));
}

auto LaunchedWorkspaces::ListImages(Done<std::vector<ImageEntry>> done) -> Started {
  const auto read = [](const Answer& answer) -> Result<std::vector<ImageEntry>> {
    const std::vector<std::string> lines = TRY(LinesOf(answer));
    std::vector<ImageEntry> images(lines.size());
    std::ranges::transform(lines, images.begin(), ImageEntry::FromLine);
    return images;
  };
  return Ask(RequestFor(Action::kListImages, "none"), Converting(std::move(done), read));
}

auto LaunchedWorkspaces::SetAside(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kSetAside, id), std::move(done));
}

auto LaunchedWorkspaces::Measure(const std::string& id, Done<DiskUse> done) -> Started {
  return Ask(RequestFor(Action::kMeasure, id),
             Converting(std::move(done), [](const Answer& answer) {
               return DiskUse{.bytes = answer.disk_bytes, .is_bounded = answer.is_disk_bounded};
             }));
}

auto LaunchedWorkspaces::Freeze(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kFreeze, id), std::move(done));
}

auto LaunchedWorkspaces::Thaw(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kThaw, id), std::move(done));
}

auto LaunchedWorkspaces::Boot(const std::string& id, const std::string& image,
                              const WorkspaceLimits& limits, std::span<const WorkspaceMount> mounts,
                              Done<BootedWorkspace> done) -> Started {
  WorkspaceRequest request =
      RequestFor(image.empty() ? Action::kBootBare : Action::kBoot, id, image, limits);
  std::ranges::copy(mounts.first(std::min(mounts.size(), kMostMounts)), request.mounts.begin());
  if (!capabilities_.is_local) return Ask(request, Converting(std::move(done), InContainer));
  if (free_slots_.empty()) {
    return Soon(loop_, [refusal = TooManyRunning(slots_.size()), done = std::move(done)]() mutable {
      done(std::unexpected(refusal));
    });
  }
  request.slot = slots_[id] = free_slots_.extract(free_slots_.begin()).value();
  return Ask(request, Converting(std::move(done), [](Answer& answer) {
               return BootedWorkspace{std::move(answer.descriptors.at(0)),
                                      std::move(answer.descriptors.at(1))};
             }));
}

auto LaunchedWorkspaces::MakeDiskFor(const std::string& id, const std::string& image,
                                     const WorkspaceLimits& limits, Done<> done) -> Started {
  return Order(RequestFor(Action::kMakeDisk, id, image, limits), std::move(done));
}

auto LaunchedWorkspaces::Halt(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kHalt, id),
               [this, id, done = std::move(done)](const Result<>& halted) mutable {
                 // Its host ids go to another only once none of its processes is left.
                 if (halted && slots_.contains(id)) free_slots_.insert(slots_.extract(id).mapped());
                 done(halted);
               });
}

auto LaunchedWorkspaces::RemoveDisk(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kRemoveDisk, id), std::move(done));
}

}  // namespace sandlot
