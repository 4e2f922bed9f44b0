// A workspace while it is booted: the channel to its agent, its proxy, and what it has been given.
#pragma once

#include <optional>
#include <set>

#include "channel/channel.h"
#include "egress/proxy.h"
#include "egress/proxy_link.h"
#include "workspace/sequence.h"
#include "workspace/settings.h"

namespace sandlot {

struct Provisions {
  WorkspaceSettings settings;
  bool is_dedicated = false;  // To one chat.
  std::vector<SkillVersion> skills;
  StoredArchive seed;  // For a volume that is empty.
};

struct Preparation {
  Json startup;  // The agent's report on the script, or null if that was left alone.
  Json skills;   // [{"package", "version", "path", "skills", "error"?, "entrypoint"?}]
};

class Computer {
 public:
  // `settings` are those that it was booted with. `on_lost` may destroy this.
  Computer(const WorkspaceContext& context, WorkspaceSettings settings,
           const WorkspaceCapabilities& can, BootedWorkspace booted, Callback on_lost);

  // Applies what can change while it runs, installs the skills, and runs the scripts that it has
  // not seen since it was booted. A script or a skill that fails is only reported.
  void Prepare(Provisions provisions, Done<Preparation> done);
  void InterruptPreparing(const Error& why);

  // Fails the calls, and drops the preparing.
  void Abandon(const Error& why);

  // Fails what is under way. Handlers must not destroy this.
  void Abort(const Error& why);

  // Whether preparing may take long: a script is running, or the agent has not answered a brief
  // call.
  bool IsSlowToPrepare() const;

  bool is_running_script() const { return is_running_script_; }
  Channel& channel() { return channel_; }
  const WorkspaceSettings& settings() const { return settings_; }

 private:
  Result<> Connect();
  void AddCall(Json call, std::function<void(const Json&)> take, bool is_script = false);
  void Furnish(const Provisions& provisions, const Json& found);
  void AddInstallation(const SkillVersion& skill);
  void AddScripts(const std::vector<SkillVersion>& skills);
  Json DescribeSkills(const std::vector<SkillVersion>& skills) const;

  const WorkspaceContext& context_;
  WorkspaceSettings settings_;
  WorkspaceCapabilities can_;
  Channel channel_;
  UniqueFd proxy_socket_;  // Until it is first allowed a network.
  bool has_proxy_ = false;
  EgressProxy proxy_;
  std::optional<ProxyLink> proxy_link_;
  std::optional<std::string> last_script_;
  std::map<std::string, Json> entrypoints_;           // Reports, by the skill's directory,
  std::map<std::string, std::string> not_installed_;  // and causes.
  Json startup_;
  bool is_running_script_ = false;
  Clock::time_point preparing_since_;
  Done<Preparation> prepared_;
  std::unique_ptr<Sequence> preparing_;
  Timer deadline_;
};

}  // namespace sandlot
