#include "backend/native/fork_server.h"

#include <fmt/core.h>

#include "base/text.h"
#include "channel/spawn.h"

namespace sandlot {
namespace {

// Generous, since they only have to catch a hang.
constexpr Seconds kStartUpTime{180};
constexpr Seconds kSpawnTime{30};

class PendingSpawn final : public Operation {
 public:
  PendingSpawn(EventLoop& loop, UniqueFd reply, Slots::Lease slot, ForkServer::Spawned spawned)
      : reply_(loop, std::move(reply)),
        deadline_(loop),
        slot_(std::move(slot)),
        spawned_(std::move(spawned)) {
    reply_.WhenReadable([this] { Finish(Receive()); });
    deadline_.Start(kSpawnTime, [this] {
      slot_.NeverReuse();
      Finish(Fail("a fork server made no sandbox in time"));
    });
  }

 private:
  Result<Sandbox> Receive() {
    SpawnReply reply;
    AttachedFds attached;
    if (!ReceiveMessage(reply_.fd(), reply, attached))
      return SystemError("hear from a new sandbox");
    errno = reply.error_number;
    if (!reply.failed_step.view().empty()) return SystemError(reply.failed_step.view());
    if (attached.count < SpawnReply::kNetwork) return Fail("a new sandbox sent too few pipes");

    auto& fds = attached.fds;
    slot_.Occupy(std::move(fds[SpawnReply::kInit]));
    if (fds[SpawnReply::kNetwork]) slot_->network = std::move(fds[SpawnReply::kNetwork]);
    const CgroupMeter::Reading baseline = slot_->Read();
    return Sandbox{.slot = std::move(slot_),
                   .baseline = baseline,
                   .job = std::move(fds[SpawnReply::kJob]),
                   .result = std::move(fds[SpawnReply::kResult]),
                   .stdout_pipe = std::move(fds[SpawnReply::kStdout]),
                   .stderr_pipe = std::move(fds[SpawnReply::kStderr]),
                   .way_out = std::move(fds[SpawnReply::kWayOut])};
  }

  void Finish(Result<Sandbox> sandbox) { std::exchange(spawned_, nullptr)(std::move(sandbox)); }

  Watch reply_;
  Timer deadline_;
  Slots::Lease slot_;
  ForkServer::Spawned spawned_;
};

// A server has seen no user's data, so this is safe to log.
std::string LastWords(const UniqueFd& console) {
  constexpr std::size_t kShown = 1000;
  std::string text(65536, '\0');
  text.resize(std::max<ssize_t>(0, ::read(console.get(), text.data(), text.size())));
  text.erase(0, text.size() - std::min(text.size(), kShown));
  return text.empty() ? "" : ": " + ToUtf8(Trim(text));
}

}  // namespace

ForkServer::ForkServer(EventLoop& loop, JailedServer process, MiB disk, Events events)
    : loop_(loop),
      control_(loop, std::move(process.control)),
      console_(std::move(process.console)),
      process_(std::move(process.process)),
      disk_(disk),
      start_up_deadline_(loop),
      events_(std::move(events)) {
  control_.WhenReadable([this] { OnControlReadable(); });
  start_up_deadline_.Start(kStartUpTime, [this] { Kill(); });
}

ForkServer::~ForkServer() {
  if (start_up_deadline_.pending()) Kill();
}

void ForkServer::OnControlReadable() {
  ServerReady ready;
  AttachedFds unused;
  if (!events_.on_ready || !ReceiveMessage(control_.fd(), ready, unused)) {
    std::exchange(events_.on_death, nullptr)({"a fork server ended" + LastWords(console_)});
    return;
  }
  start_up_deadline_.Cancel();
  control_.WhenReadable([this] { OnControlReadable(); });
  std::exchange(events_.on_ready, nullptr)();
}

Result<std::unique_ptr<Operation>> ForkServer::Spawn(Slots::Lease slot, bool rehearse,
                                                     std::string_view code_folder,
                                                     Spawned spawned) {
  SocketPair reply = MakeMessageSockets();
  if (!reply.ours) return SystemError("make a socket for a new sandbox");
  std::vector fds{reply.theirs.get()};
  for (const UniqueFd& cgroup : slot->cgroups) fds.push_back(cgroup.get());
  if (slot->network) fds.push_back(slot->network.get());
  if (slot->ledger) fds.push_back(slot->ledger.get());
  SpawnRequest request{.disk_bytes = disk_.bytes(),
                       .slot = slot->number,
                       .cgroup_count = static_cast<std::uint16_t>(slot->cgroups.size()),
                       .cgroup_v1 = slot->meter.v1(),
                       .rehearse = rehearse,
                       .is_basic = static_cast<bool>(slot->ledger)};
  request.code_folder.Assign(code_folder);
  if (!SendMessage(control_.fd(), request, fds)) return SystemError("reach a fork server");
  ++spawn_count_;
  return std::make_unique<PendingSpawn>(loop_, std::move(reply.ours), std::move(slot),
                                        std::move(spawned));
}

}  // namespace sandlot
