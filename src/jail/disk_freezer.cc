#include "jail/disk_freezer.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "base/files.h"
#include "base/process.h"

namespace sandlot {
namespace {

constexpr const char* kFreezerSocket = "backup-socket";
constexpr Seconds kLongestSilence{30};
constexpr Seconds kAskingPause{1};
constexpr std::chrono::seconds kFreezingPatience{120};

using DiskName = decltype(WorkspaceRequest::id);

// `attach` gets the socket and its address, which has no room for the directory's real path.
UniqueFd OpenFreezerSocket(const std::string& directory, int flags, auto attach) {
  const Result<UniqueFd> data = Open(std::filesystem::path(directory).parent_path(), O_PATH);
  UniqueFd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  if (!data || !socket) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", data->get(), kFreezerSocket)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return attach(socket.get(), address) ? std::move(socket) : UniqueFd();
}

UniqueFd ListenForBackups(const std::string& directory) {
  return OpenFreezerSocket(directory, SOCK_NONBLOCK, [](int socket, const sockaddr_un& address) {
    ::unlink(address.sun_path);
    return ::fchmod(socket, 0600) == 0 &&
           ::bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
           ::listen(socket, 1) == 0;
  });
}

UniqueFd ConnectToFreezer(const std::string& directory) {
  return OpenFreezerSocket(directory, 0, [](int socket, const sockaddr_un& address) {
    const timeval patience{.tv_sec = kFreezingPatience.count()};
    return ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
           ::setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
           ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  });
}

// A launcher has that lock until its last guest is gone.
bool HasNoLauncher(const std::string& directory) {
  const Result<UniqueFd> disks = Open(directory, O_RDONLY | O_DIRECTORY);
  return disks && ::flock(disks->get(), LOCK_SH | LOCK_NB) == 0;
}

}  // namespace

void DiskFreezer::AwaitRequest(int daemon) {
  if (!listener_) listener_ = ListenForBackups(directory_);  // A full disk may have prevented it.
  for (;;) {
    std::array<pollfd, 3> waits{{{.fd = daemon, .events = POLLIN},
                                 {.fd = backup_.get(), .events = POLLIN},
                                 {.fd = listener_.get(), .events = POLLIN}}};
    ::poll(waits.data(), waits.size(), backup_ ? 1000 : -1);
    if (waits[1].revents != 0) Answer();
    if (backup_ && Clock::now() - last_heard_ > kLongestSilence) HangUp();
    if (waits[2].revents != 0) Accept();
    if (waits[0].revents != 0) return;
  }
}

void DiskFreezer::Note(const WorkspaceRequest& request) {
  using enum WorkspaceRequest::Action;
  const Result<std::string> id = request.CheckedId();
  if (id && (request.action == kBoot || request.action == kBootBare)) {
    halting_.erase(*id);
    std::set<std::string>& disks = disks_of_[*id] = {*id};
    for (const WorkspaceMount& mount : request.Mounts()) disks.emplace(mount.disk.view());
  }
  if (!id || request.action != kHalt) return;
  // A stop does not wait for the backup, which then copies that disk again.
  if (frozen_.contains(*id)) HangUp();
  std::erase_if(halting_, [this](const std::string& halted) {
    return !WorkspaceCgroups(cgroups_, halted).Exist() && disks_of_.erase(halted) > 0;
  });
  if (disks_of_.contains(*id)) halting_.insert(*id);
}

void DiskFreezer::CloseSockets() {
  listener_ = {};
  backup_ = {};
}

void DiskFreezer::Accept() {
  UniqueFd caller(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != ::geteuid()) {
    return;
  }
  HangUp();
  backup_ = std::move(caller);
  last_heard_ = Clock::now();
}

void DiskFreezer::Answer() {
  DiskName disk;
  AttachedFds none;
  last_heard_ = Clock::now();
  if (!ReceiveMessage(backup_.get(), disk, none) ||
      !SendMessage(backup_.get(), FreezeUsersOf(std::string(disk.view())))) {
    HangUp();
  }
}

bool DiskFreezer::FreezeUsersOf(const std::string& disk) {
  bool are_all_frozen = true;
  for (const auto& [id, disks] : disks_of_) {
    if (!disks.contains(disk)) continue;
    const WorkspaceCgroups cgroups(cgroups_, id);
    // A boot makes them before it mounts anything.
    if (!cgroups.Exist()) continue;
    // On cgroup v1 a freeze would keep its processes from dying.
    if (!halting_.contains(id)) frozen_.insert(id);
    if (halting_.contains(id) || !cgroups.FreezeForBackup()) are_all_frozen = false;
  }
  return are_all_frozen;
}

void DiskFreezer::HangUp() {
  ::shutdown(backup_.get(), SHUT_RDWR);  // A helper that has just been forked has it open too.
  backup_ = {};
  for (const std::string& id : std::exchange(frozen_, {}))
    WorkspaceCgroups(cgroups_, id).ThawAfterBackup();
}

std::optional<bool> DiskFreeze::AskIfFrozen() {
  DiskName disk;
  disk.Assign(disk_);
  bool is_frozen = false;
  AttachedFds none;
  last_asked_ = Clock::now();
  if (SendMessage(launcher_.get(), disk) && ReceiveMessage(launcher_.get(), is_frozen, none))
    return is_frozen;
  launcher_ = {};
  return std::nullopt;
}

Result<> DiskFreeze::Begin() {
  const auto is_still = [this] {
    is_needed_ = !HasNoLauncher(directory_);
    if (is_needed_ && !launcher_) launcher_ = ConnectToFreezer(directory_);
    return !is_needed_ || AskIfFrozen().value_or(false);
  };
  if (PollUntil(is_still, kFreezingPatience)) return {};
  return Fail(launcher_ ? "its processes do not freeze"
                        : "the daemon's launcher does not answer; restart or stop the daemon");
}

bool DiskFreeze::KeepUp() { return Clock::now() - last_asked_ < kAskingPause || HasHeld(); }

bool DiskFreeze::HasHeld() { return !is_needed_ || AskIfFrozen().has_value(); }

}  // namespace sandlot
