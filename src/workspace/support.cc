#include "workspace/support.h"

#include <fmt/core.h>

namespace sandlot {
namespace {

bool IsWished(const Json& wish) { return !wish.is(Json::Kind::kNull); }

bool TakesPublicNetwork(const WorkspaceCapabilities& can) {
  return can.network != NetworkControl::kNothingAccepted;
}

bool TakesNarrowNetwork(const WorkspaceCapabilities& can) {
  return can.network == NetworkControl::kEnforced || can.network == NetworkControl::kAnyAccepted;
}

std::unexpected<Error> NotOnThisBackend(std::string_view what) {
  return Fail(fmt::format("this back end cannot {}", what), ErrorKind::kUnsupported);
}

}  // namespace

std::vector<std::string_view> UnsupportedBy(const WorkspaceCapabilities& can) {
  std::vector<std::string_view> names;
  for (const auto& [name, is_supported] : {std::pair{"pause", can.pause},
                                           {"run_as", can.root},
                                           {"image", !can.is_hosted},
                                           {"limits.processes", !can.is_hosted},
                                           {"limits.change", can.resizes},
                                           {"volumes", can.named_volumes},
                                           {"network.public", TakesPublicNetwork(can)},
                                           {"network.none", TakesNarrowNetwork(can)},
                                           {"network.rules", TakesNarrowNetwork(can)}}) {
    if (!is_supported) names.emplace_back(name);
  }
  return names;
}

Result<> CheckNetwork(const WorkspaceCapabilities& can, const WorkspaceSettings& settings) {
  const bool is_narrow = !settings.has_network || settings.egress;
  if (is_narrow ? TakesNarrowNetwork(can) : TakesPublicNetwork(can)) return {};
  const char* narrowly = settings.has_network ? "to its rules" : "off the network";
  return NotOnThisBackend(fmt::format(
      R"(keep a workspace {}; the operator can set its accept_unenforced_network to "{}")",
      is_narrow ? narrowly : "to public hosts", is_narrow ? "any" : "public"));
}

Result<> CheckWishes(const WorkspaceCapabilities& can, const WorkspaceSettings& settings,
                     const Json& wishes) {
  if (can.is_hosted && !settings.image.empty())
    return NotOnThisBackend("use another image than the provider's");
  if (can.is_hosted && IsWished(wishes["limits"]["processes"]))
    return NotOnThisBackend("enforce limits.processes");
  return CheckNetwork(can, settings);
}

Result<> CheckChanges(const WorkspaceContext& context, const WorkspaceRecord& record,
                      const Json& changes) {
  if (std::ranges::none_of(std::array{"backend", "image", "limits", "network", "egress"},
                           [&](const char* name) { return IsWished(changes[name]); }))
    return {};
  const Json of_app =
      TRY(context.reader.SettingsOfApp(record.identity.project, record.identity.app));
  const WorkspaceSettings next =
      TRY(ResolveSettings(context.options, of_app, MergeSettings(record.settings, changes)));
  const Result<WorkspaceBackend*> backend = context.Backend(next.backend);
  if (!backend) return {};  // It stays where it is, and the upgrade says why.
  const WorkspaceCapabilities can = (*backend)->capabilities();
  TRY(CheckWishes(can, next, changes));
  if (can.resizes || record.disk.backend != next.backend) return {};
  const WorkspaceLimits now = TRY(ResolveSettings(context.options, of_app, record.settings)).limits;
  if (now.memory == next.limits.memory && now.cpu_cores == next.limits.cpu_cores &&
      now.disk == next.limits.disk)
    return {};
  return NotOnThisBackend("change a workspace's limits; archive it first");
}

}  // namespace sandlot
