#include "backend/container/container_workspaces.h"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "backend/launched_workspaces.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

Result<std::string> VolumeFor(const WorkspaceRequest& request) {
  const std::span<const WorkspaceMount> mounts = request.Mounts();
  if (mounts.empty()) return request.CheckedId();
  const WorkspaceMount& first = mounts.front();
  if (mounts.size() == 1 && first.path.view() == kVolumePath && !first.disk.view().empty() &&
      first.sub_path.view().empty() && !first.is_read_only) {
    return CheckedDiskName(first.disk.view());
  }
  return Fail("this back end can only mount one named volume, whole and writable, at /workspace",
              ErrorKind::kUnsupported);
}

class WorkspaceServer {
 public:
  WorkspaceServer(WorkspaceEngine& engine, const ImageFinder& find_image,
                  std::uint64_t most_running)
      : engine_(engine), find_image_(find_image), most_running_(most_running) {}

  [[noreturn]] void Serve(int daemon) {
    for (;;) {
      WorkspaceRequest request;
      AttachedFds attached;
      if (!ReceiveMessage(daemon, request, attached)) break;
      std::thread([this, request, reply_to = std::move(attached.fds[0])] {
        SendAnswer(reply_to.get(), Perform(request, reply_to.get()));
      }).detach();
    }
    // Agents end with their channels, if they can run.
    mutex_.lock();
    for (const std::string& disk : frozen_) std::ignore = engine_.SetFrozen(disk, false);
    ::_exit(0);
  }

 private:
  Result<> Prepare() {
    const std::scoped_lock lock(preparing_);
    if (!is_prepared_) TRY(engine_.Prepare());
    is_prepared_ = true;
    return {};
  }

  Result<WorkspaceAnswer> Perform(const WorkspaceRequest& request, int reply_to) {
    using enum WorkspaceRequest::Action;
    const WorkspaceRequest::Action action = request.action;
    const std::string disk = TRY(request.CheckedId());
    if (action == kFindImage) return WorkspaceAnswer::ForImage(find_image_, request);
    if (action == kListImages) return WorkspaceAnswer::ForImages(find_image_);
    if (action == kMeasure) return WorkspaceAnswer{.is_disk_bounded = true};  // Not by us.
    TRY(Prepare());
    if (action == kListDisks) return WorkspaceAnswer::Listing(TRY(engine_.ListDisks()));
    if (action == kBoot || action == kBootBare) TRY(Boot(disk, request, reply_to));
    if (action == kMakeDisk) {
      TRY(engine_.MakeDisk({.disk = disk,
                            .volume = disk,
                            .image = std::string(request.image.view()),
                            .limits = request.limits,
                            .disk_size = request.disk_size}));
    }
    if (action == kRemoveDisk) TRY(engine_.RemoveDisk(disk));
    if (action == kSetAside) TRY(engine_.SetAside(disk));
    if (action == kFreeze || action == kThaw) TRY(engine_.SetFrozen(disk, action == kFreeze));
    if (action == kHalt) TRY(engine_.Halt(disk));
    const std::scoped_lock lock(mutex_);
    if (action == kFreeze) frozen_.insert(disk);
    if (action == kThaw || action == kHalt) frozen_.erase(disk);
    return WorkspaceAnswer();
  }

  // Once it is up, this answers by itself, and nobody reads a second answer.
  Result<> Boot(const std::string& disk, const WorkspaceRequest& request, int reply_to) {
    const std::string volume = TRY(VolumeFor(request));
    const std::string image = TRY(find_image_.path(std::string(request.image.view())));
    const WorkspaceEngine::Machine machine{
        .disk = disk,
        .volume = volume,
        .image = image,
        .is_bare = request.action == WorkspaceRequest::Action::kBootBare,
        .limits = request.limits,
        .disk_size = request.disk_size};
    SocketPair channel = MakeSockets(SOCK_STREAM);
    SocketPair last_word = MakeMessageSockets();
    if (!channel.ours || !last_word.ours) return SystemError("open a workspace's channel");
    if (++running_ > most_running_) {
      --running_;
      return std::unexpected(TooManyRunning(most_running_));
    }
    const Result<Epitaph> hosted = engine_.Host(machine, channel.ours.get(), [&] {
      WorkspaceAnswer answer{.descriptors = OneDescriptor(std::move(channel.theirs))};
      answer.descriptors.push_back(std::move(last_word.theirs));
      SendAnswer(reply_to, std::move(answer));
    });
    --running_;
    if (Is(hosted, ErrorKind::kUnsupported)) TRY(hosted);
    const Epitaph epitaph = Epitaph::Of(hosted);
    auto end = Fail(std::string(epitaph.message.view()),
                    epitaph.cause == Epitaph::Cause::kEngineFailed ? ErrorKind::kUnavailable
                                                                   : ErrorKind::kWorkspaceFailed);
    SendAnswer(last_word.ours.get(), end);
    return end;
  }

  WorkspaceEngine& engine_;
  const ImageFinder& find_image_;
  std::uint64_t most_running_;
  std::atomic<std::uint64_t> running_ = 0;
  std::mutex preparing_;
  bool is_prepared_ = false;
  std::mutex mutex_;
  std::set<std::string> frozen_;
};

}  // namespace

Result<std::unique_ptr<LauncherProcess>> ForkContainerWorkspaces(WorkspaceEngine& engine,
                                                                 const ImageFinder& find_image,
                                                                 std::uint64_t most_running) {
  return LauncherProcess::Fork([&](const UniqueFd& daemon) {
    SendReport(daemon.get(), Descriptors());
    WorkspaceServer(engine, find_image, most_running).Serve(daemon.get());
  });
}

}  // namespace sandlot
