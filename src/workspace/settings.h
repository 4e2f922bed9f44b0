// What a workspace is like: the operator's defaults, then its app's settings, then its own. The
// last two are JSON objects with the same members; see docs/workspaces.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "egress/rules.h"
#include "workspace/mount_settings.h"
#include "workspace/options.h"

namespace sandlot {

using EnvironmentVariables = std::map<std::string, std::string>;

struct WorkspaceSettings {
  std::string backend;
  std::string image;  // Empty for the one being served.
  WorkspaceLimits limits;
  bool has_network = false;
  std::string run_as;  // Empty for the back end's own user.
  EnvironmentVariables environment;
  std::string startup_script;
  bool startup_once = false;
  Seconds startup_timeout{};
  Seconds idle_time{};
  std::vector<std::string> skills;  // As Skills::Find takes them.
  WorkspaceMounts mounts;
  std::shared_ptr<const EgressRules> egress;  // May be null.
};

// Those that callers may give. An app's settings have `enabled` too, and doors may add `mounts` and
// `egress` to a workspace's.
std::vector<std::string_view> SettingMembers();

// Refuses what the operator does not allow. It ignores members that are not settings.
Result<WorkspaceSettings> CheckSettings(const WorkspaceOptions& options, const Json& layer);

// Cuts down what the operator no longer allows. A layer may be null.
Result<WorkspaceSettings> ResolveSettings(const WorkspaceOptions& options, const Json& of_app,
                                          const Json& own);

// Each setting in `changes` replaces the stored one, and null removes it.
Json MergeSettings(const Json& stored, const Json& changes);

Result<EnvironmentVariables> ParseEnvironment(const Json& object);

}  // namespace sandlot
