#include "backend/container/container_launcher.h"

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/crypto.h"
#include "jail/report.h"

namespace sandlot {
namespace {

constexpr Seconds kRemovalPause{1};

void HostAndRemove(ContainerEngine& engine, const std::atomic<bool>& is_leaving, AttachedFds ends) {
  const std::string name = "sandlot-run-" + RandomHex(10);
  SendMessage(ends.fds[1].get(), engine.Host(name, ends.fds[0].get()));
  ends = {};
  // An engine that is away now will still have it when it is back.
  while (!engine.Remove(name) && !is_leaving) std::this_thread::sleep_for(kRemovalPause);
}

void ServeContainers(ContainerEngine& engine, std::uint64_t most, int daemon) {
  std::atomic<bool> is_leaving = false;
  std::list<std::future<void>> hosts;
  for (;;) {
    std::uint8_t unused = 0;
    AttachedFds ends;
    if (!ReceiveMessage(daemon, unused, ends)) break;
    hosts.remove_if([](const std::future<void>& host) {
      return host.wait_for(Seconds()) == std::future_status::ready;
    });
    if (hosts.size() < most) {
      hosts.push_back(std::async(std::launch::async, HostAndRemove, std::ref(engine),
                                 std::cref(is_leaving), std::move(ends)));
    } else {
      SendMessage(ends.fds[1].get(), EpitaphOf(Epitaph::Cause::kEngineFailed,
                                               "too many containers are waiting to be removed"));
    }
  }
  is_leaving = true;
}

}  // namespace

Epitaph EpitaphOf(Epitaph::Cause cause, std::string_view message) {
  Epitaph epitaph{.cause = cause};
  epitaph.message.Assign(message);
  return epitaph;
}

Result<ContainerLauncher> ContainerLauncher::Fork(ContainerEngine& engine,
                                                  std::uint64_t most_containers) {
  ContainerLauncher launcher;
  launcher.process_ = TRY(LauncherProcess::Fork([&](const UniqueFd& daemon) {
    const Result<> prepared = engine.Prepare();
    SendReport(daemon.get(), prepared ? Result<Descriptors>() : std::unexpected(prepared.error()));
    if (prepared) ServeContainers(engine, most_containers, daemon.get());
  }));
  return launcher;
}

auto ContainerLauncher::Start() const -> Result<Container> {
  std::array ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  SocketPair epitaph = MakeMessageSockets();
  if (!SendMessage(process_->socket(), std::uint8_t{},
                   std::array{theirs.get(), epitaph.theirs.get()}))
    return Fail(SystemError("ask for a container").error().message, ErrorKind::kUnavailable);
  return Container{.channel = std::move(ours), .epitaph = std::move(epitaph.ours)};
}

}  // namespace sandlot
