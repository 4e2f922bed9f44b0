#include "backend/container/container_launcher.h"

#include <atomic>
#include <future>
#include <list>
#include <set>
#include <thread>

#include "base/crypto.h"
#include "jail/report.h"

namespace sandlot {
namespace {

constexpr Seconds kRemovalPause{1};
constexpr MiB kLeastContainerMemory{32};  // An engine takes 0 for no limit.

void HostAndRemove(RunEngine& engine, const std::atomic<bool>& is_leaving, MiB memory,
                   AttachedFds ends) {
  const std::string name = "sandlot-run-" + RandomHex(10);
  SendMessage(ends.fds[1].get(), Epitaph::Of(engine.Host(name, memory, ends.fds[0].get())));
  ends = {};
  // An engine that is away now will still have it when it is back.
  while (!engine.Remove(name) && !is_leaving) std::this_thread::sleep_for(kRemovalPause);
}

Result<> PrepareAndTidy(RunEngine& engine) {
  TRY(engine.Prepare());
  const Names left = TRY(engine.ListOwn());
  for (const std::string& name : left) TRY(engine.Remove(name));
  return {};
}

// A live launcher starts or removes its containers in less time than lies between two looks.
void CollectOrphans(RunEngine& engine, const std::future<void>& leaving) {
  std::set<std::string> suspects;
  while (leaving.wait_for(engine.patience() * 1.5) == std::future_status::timeout) {
    std::set<std::string> idle;
    for (std::string& name : engine.ListIdle().value_or(Names())) {
      if (suspects.contains(name)) std::ignore = engine.Remove(name);
      idle.insert(std::move(name));
    }
    suspects = std::move(idle);
  }
}

void ServeContainers(RunEngine& engine, std::uint64_t most, int daemon) {
  std::atomic<bool> is_leaving = false;
  std::promise<void> leaving;
  const std::jthread collector(CollectOrphans, std::ref(engine), leaving.get_future());
  std::list<std::future<void>> hosts;
  for (;;) {
    MiB memory;
    AttachedFds ends;
    if (!ReceiveMessage(daemon, memory, ends)) break;
    hosts.remove_if([](const std::future<void>& host) {
      return host.wait_for(Seconds()) == std::future_status::ready;
    });
    if (hosts.size() < most) {
      hosts.push_back(std::async(std::launch::async, HostAndRemove, std::ref(engine),
                                 std::cref(is_leaving), std::max(memory, kLeastContainerMemory),
                                 std::move(ends)));
    } else {
      SendMessage(ends.fds[1].get(), Epitaph::Of(Epitaph::Cause::kEngineFailed,
                                                 "too many containers are waiting to be removed"));
    }
  }
  is_leaving = true;
  leaving.set_value();
}

}  // namespace

Result<ContainerLauncher> ContainerLauncher::Fork(RunEngine& engine,
                                                  std::uint64_t most_containers) {
  ContainerLauncher launcher;
  launcher.patience_ = engine.patience();
  launcher.process_ = TRY(LauncherProcess::Fork([&](const UniqueFd& daemon) {
    const Result<> prepared = PrepareAndTidy(engine);
    SendReport(daemon.get(), prepared ? Result<Descriptors>() : std::unexpected(prepared.error()));
    if (prepared) ServeContainers(engine, most_containers, daemon.get());
  }));
  return launcher;
}

auto ContainerLauncher::Start(MiB memory) const -> Result<Container> {
  auto [ours, theirs] = MakeSockets(SOCK_STREAM);
  SocketPair epitaph = MakeMessageSockets();
  if (!SendMessage(process_->socket(), memory, std::array{theirs.get(), epitaph.theirs.get()}))
    return Fail(SystemError("ask for a container").error().message, ErrorKind::kUnavailable);
  return Container{.channel = std::move(ours), .epitaph = std::move(epitaph.ours)};
}

}  // namespace sandlot
