#include "jail/launcher.h"

#include <fmt/core.h>

#include "base/message_socket.h"

namespace sandlot {
namespace {

struct LaunchRequest {
  enum class Action : std::uint8_t { kStartServer, kMakeSlot, kLimitSlot, kRemoveSlot };

  Action action = Action::kStartServer;
  std::uint32_t number = 0;
  MiB memory;
};

Result<Descriptors> Perform(const Jail& jail, LaunchRequest request) {
  const JailSpec& spec = *jail.spec;
  const bool is_slot = jail.cgroups && request.number < spec.max_slots;
  if (request.action == LaunchRequest::Action::kMakeSlot && is_slot) {
    return jail.cgroups->MakeSlot(request.number, spec.slot_limits);
  }
  if (request.action == LaunchRequest::Action::kLimitSlot && is_slot) {
    TRY(jail.cgroups->LimitSlot(request.number, request.memory));
    return Descriptors();
  }
  if (request.action == LaunchRequest::Action::kRemoveSlot && is_slot) {
    TRY(jail.cgroups->RemoveSlot(request.number));
    return Descriptors();
  }
  if (request.action == LaunchRequest::Action::kStartServer &&
      request.number < spec.programs.size()) {
    JailedServer server = TRY(StartJailedServer(jail, spec.programs[request.number]));
    Descriptors descriptors = OneDescriptor(std::move(server.control));
    descriptors.push_back(std::move(server.console));
    descriptors.push_back(std::move(server.process));
    return descriptors;
  }
  return Fail(fmt::format("the launcher has no slot or program {}", request.number));
}

void Serve(const Jail& jail, int daemon) {
  for (bool heard = SendReport(daemon, Descriptors()); heard;) {
    LaunchRequest request;
    AttachedFds unused;
    heard = ReceiveMessage(daemon, request, unused) && SendReport(daemon, Perform(jail, request));
  }
}

Result<Descriptors> Ask(int launcher, LaunchRequest request) {
  if (!SendMessage(launcher, request)) return SystemError("reach the launcher");
  return ReceiveReport(launcher, "the launcher");
}

}  // namespace

Result<std::unique_ptr<Launcher>> Launcher::Fork(const JailSpec& spec) {
  const auto body = [&spec](UniqueFd daemon) {
    const Result<Jail> jail = Jail::Prepare(spec);
    if (!jail) SendReport(daemon.get(), Fail(jail.error().message));
    if (jail) ServeInChild(std::move(daemon), std::bind_front(Serve, std::cref(*jail)), [] {});
  };
  return std::make_unique<Launcher>(TRY(LauncherProcess::Fork(body)), spec);
}

Result<JailedServer> Launcher::StartServer(std::uint32_t program) {
  Descriptors fds = TRY(
      Ask(process_->socket(), {.action = LaunchRequest::Action::kStartServer, .number = program}));
  return JailedServer{
      .control = std::move(fds[0]), .console = std::move(fds[1]), .process = std::move(fds[2])};
}

Result<> Launcher::LimitSlot(std::uint32_t number, MiB memory) {
  TRY(Ask(process_->socket(),
          {.action = LaunchRequest::Action::kLimitSlot, .number = number, .memory = memory}));
  return {};
}

Result<> Launcher::RemoveSlot(std::uint32_t number) {
  TRY(Ask(process_->socket(), {.action = LaunchRequest::Action::kRemoveSlot, .number = number}));
  return {};
}

Result<Descriptors> Launcher::MakeSlot(std::uint32_t number) {
  return Ask(process_->socket(), {.action = LaunchRequest::Action::kMakeSlot, .number = number});
}

}  // namespace sandlot
