// A workspace while it is booted: the channel to its agent, and its proxy.
#pragma once

#include <optional>

#include "channel/channel.h"
#include "egress/proxy.h"
#include "workspace/settings.h"

namespace sandlot {

class Computer {
 public:
  // `settings` are those that it was booted with. `on_lost` may destroy this.
  Computer(Dialer& dialer, const WorkspaceOptions& options, WorkspaceSettings settings,
           BootedWorkspace booted, Callback on_lost);

  // Applies what can change while it runs, then has the startup script run, unless that is the one
  // of the last call. Gives the agent's report on the script, or null if it was left alone.
  using Prepared = std::move_only_function<void(Result<Json>)>;
  void Prepare(WorkspaceSettings settings, bool is_dedicated, Prepared done);
  void InterruptPreparing(const Error& why);

  bool is_running_script() const { return prepared_ && last_script_ == settings_.startup_script; }
  Channel& channel() { return channel_; }
  const WorkspaceSettings& settings() const { return settings_; }

 private:
  Result<> Connect();
  void Ask(const Json& request, std::function<void(const Json&)> then);
  void Finish(const Result<Json>& result);

  Dialer& dialer_;
  const WorkspaceOptions& options_;
  WorkspaceSettings settings_;
  std::optional<std::string> last_script_;
  Channel channel_;
  UniqueFd proxy_socket_;  // Until it is first allowed a network.
  EgressProxy proxy_;
  Prepared prepared_;
  std::unique_ptr<Stream> call_;
  Timer deadline_;
};

}  // namespace sandlot
