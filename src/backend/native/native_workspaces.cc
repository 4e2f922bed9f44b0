#include "backend/native/native_workspaces.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include "backend/guest_files.h"
#include "base/embedded_file.h"
#include "base/files.h"
#include "base/text.h"

namespace sandlot {

namespace {

using Action = WorkspaceLauncher::Action;
using Answer = WorkspaceLauncher::Answer;

WorkspaceLauncher::Request RequestFor(Action action, std::string_view id,
                                      std::string_view image = "") {
  WorkspaceLauncher::Request request{.action = action};
  request.id.Assign(id);
  request.image.Assign(image);
  return request;
}

template <class T>
auto Converting(WorkspaceBackend::Done<T> done, auto convert) {
  return [done = std::move(done), convert = std::move(convert)](Result<Answer> answer) mutable {
    done(answer ? Result<T>(convert(*answer)) : std::unexpected(answer.error()));
  };
}

}  // namespace

Result<std::unique_ptr<NativeWorkspaces>> NativeWorkspaces::Start(EventLoop& loop,
                                                                  WorkspaceJailSpec spec) {
  spec.agent = AgentProgram().front().content;
  std::unique_ptr<WorkspaceLauncher> launcher = TRY(WorkspaceLauncher::Fork(spec));
  UniqueFd directory = TRY(Open(spec.directory, O_PATH));
  return std::make_unique<NativeWorkspaces>(loop, spec, std::move(launcher), std::move(directory));
}

NativeWorkspaces::NativeWorkspaces(EventLoop& loop, const WorkspaceJailSpec& spec,
                                   std::unique_ptr<WorkspaceLauncher> launcher, UniqueFd directory)
    : loop_(loop),
      disk_kind_(spec.disk_kind),
      launcher_(std::move(launcher)),
      directory_(std::move(directory)) {
  for (std::uint32_t slot = 0; slot < spec.max_slots; ++slot) free_slots_.insert(slot);
}

WorkspaceCapabilities NativeWorkspaces::capabilities() const {
  return {.root = true,
          .persistent_root = true,
          .pause = true,
          .disk_limit = disk_kind_ == DiskKind::kImage};
}

std::uint64_t NativeWorkspaces::FreeBytes() const {
  struct statvfs host{};
  ::fstatvfs(directory_.get(), &host);
  return host.f_bavail * host.f_frsize;
}

auto NativeWorkspaces::Order(const WorkspaceLauncher::Request& request, Done<> done) -> Started {
  return launcher_->Ask(loop_, request,
                        Converting(std::move(done), [](const Answer&) { return Result<>(); }));
}

auto NativeWorkspaces::FindImage(const std::string& name, Done<std::string> done) -> Started {
  if (name.empty() && !default_image_.empty()) {
    return Soon(loop_, [this, done = std::move(done)]() mutable { done(default_image_); });
  }
  return launcher_->Ask(loop_, RequestFor(Action::kFindImage, "none", name),
                        Converting(std::move(done), [this, name](const Answer& answer) {
                          if (name.empty()) default_image_ = answer.text;
                          return answer.text;
                        }));
}

auto NativeWorkspaces::ListDisks(Done<std::vector<std::string>> done) -> Started {
  const auto read = [](const Answer& answer) -> Result<std::vector<std::string>> {
    const std::string text = TRY(ReadAll(answer.descriptors.at(0).get(), "the list of disks"));
    const std::vector<std::string_view> names = Split(text, '\n');
    return std::vector<std::string>(names.begin(), names.end());
  };
  return launcher_->Ask(loop_, RequestFor(Action::kListDisks, "none"),
                        Converting(std::move(done), read));
}

auto NativeWorkspaces::SetAside(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kSetAside, id), std::move(done));
}

auto NativeWorkspaces::Measure(const std::string& id, Done<DiskUse> done) -> Started {
  return launcher_->Ask(loop_, RequestFor(Action::kMeasure, id),
                        Converting(std::move(done), [](const Answer& answer) {
                          return DiskUse{.bytes = answer.disk.bytes,
                                         .is_bounded = answer.disk.is_bounded};
                        }));
}

auto NativeWorkspaces::Freeze(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kFreeze, id), std::move(done));
}

auto NativeWorkspaces::Thaw(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kThaw, id), std::move(done));
}

auto NativeWorkspaces::Boot(const std::string& id, const std::string& image,
                            const WorkspaceLimits& limits, Done<BootedWorkspace> done) -> Started {
  if (free_slots_.empty()) {
    const auto refusal =
        Fail(fmt::format("{} workspaces are running, the most that may (workspaces.running)",
                         slots_.size()),
             ErrorKind::kBusy);
    return Soon(loop_, [refusal, done = std::move(done)]() mutable { done(refusal); });
  }
  WorkspaceLauncher::Request request =
      RequestFor(image.empty() ? Action::kBootBare : Action::kBoot, id, image);
  request.limits = {
      .memory = limits.memory, .cpu_cores = limits.cpu_cores, .processes = limits.processes};
  request.disk_size = limits.disk;
  request.slot = slots_[id] = free_slots_.extract(free_slots_.begin()).value();
  return launcher_->Ask(loop_, request, Converting(std::move(done), [](Answer& answer) {
                          return BootedWorkspace{std::move(answer.descriptors.at(0)),
                                                 std::move(answer.descriptors.at(1))};
                        }));
}

auto NativeWorkspaces::MakeDisk(const std::string& id, MiB size, Done<> done) -> Started {
  WorkspaceLauncher::Request request = RequestFor(Action::kMakeDisk, id);
  request.disk_size = size;
  return Order(request, std::move(done));
}

auto NativeWorkspaces::Halt(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kHalt, id),
               [this, id, done = std::move(done)](const Result<>& halted) mutable {
                 // Its host ids go to another only once none of its processes is left.
                 if (halted && slots_.contains(id)) free_slots_.insert(slots_.extract(id).mapped());
                 done(halted);
               });
}

auto NativeWorkspaces::RemoveDisk(const std::string& id, Done<> done) -> Started {
  return Order(RequestFor(Action::kRemoveDisk, id), std::move(done));
}

}  // namespace sandlot
