#include "workspace/computer.h"

#include "workspace/surroundings.h"

namespace sandlot {
namespace {

// The agent times the script itself; this is for an agent that does not answer.
constexpr Seconds kAgentPatience{120};

}  // namespace

Computer::Computer(Dialer& dialer, const WorkspaceOptions& options, WorkspaceSettings settings,
                   BootedWorkspace booted, Callback on_lost)
    : dialer_(dialer),
      options_(options),
      settings_(std::move(settings)),
      channel_(dialer.loop(), std::move(booted.channel), std::move(on_lost)),
      proxy_socket_(std::move(booted.proxy_socket)),
      proxy_(dialer),
      deadline_(dialer.loop()) {
  proxy_.LiftQuotas();
}

Result<> Computer::Connect() {
  proxy_.Bar(settings_.has_network ? "" : "this workspace's network has been turned off");
  return settings_.has_network && proxy_socket_ ? proxy_.Listen(std::move(proxy_socket_))
                                                : Result<>();
}

void Computer::Prepare(WorkspaceSettings settings, bool is_dedicated, Prepared done) {
  settings.limits = settings_.limits;
  settings.run_as = settings_.run_as;
  settings_ = std::move(settings);
  prepared_ = std::move(done);
  if (const Result<> connected = Connect(); !connected) {
    return deadline_.Start({}, [this, connected] { Finish(std::unexpected(connected.error())); });
  }
  deadline_.Start(settings_.startup_timeout + kAgentPatience, [this] {
    Finish(Fail("the workspace's agent does not answer", ErrorKind::kWorkspaceFailed));
  });
  Ask(ConfigureCall(options_, settings_, dialer_.policy().certificates(), is_dedicated),
      [this](const Json&) {
        if (std::exchange(last_script_, settings_.startup_script) == settings_.startup_script)
          return Finish(Json());
        Ask(StartupCall(settings_), [this](const Json& report) { Finish(report); });
      });
}

void Computer::InterruptPreparing(const Error& why) {
  if (prepared_) Finish(std::unexpected(why));
}

void Computer::Ask(const Json& request, std::function<void(const Json&)> then) {
  call_ = std::make_unique<Stream>();
  call_->Listen({.on_result = [this, then = std::move(then)](const Result<Json>& result) {
    result ? then(*result) : Finish(result);
  }});
  channel_.Open(*call_, request);
}

void Computer::Finish(const Result<Json>& result) {
  deadline_.Cancel();
  call_.reset();
  std::exchange(prepared_, nullptr)(result);
}

}  // namespace sandlot
