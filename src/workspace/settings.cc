#include "workspace/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "base/json_members.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr std::size_t kLargestEnvironment = 100'000;
constexpr std::size_t kLongestVariableName = 255;
constexpr std::size_t kLongestSettingName = 128;
constexpr std::size_t kLargestScript = 256 << 10;
constexpr std::size_t kMostSkills = 100;
constexpr double kYear = 365 * 86400;

enum class Excess : std::uint8_t { kRefuse, kCut };

struct Bounds {
  double least = 0;
  double most = 0;
  std::string_view setting;  // That `most` comes from, if any.
};

template <class Number>
Result<> ReadNumber(const JsonMembers& members, const std::string& name, Bounds bounds,
                    Excess excess, Number& target) {
  const std::optional<double> given = TRY(members.OptionalNumber(name));
  if (!given) return {};
  const double number = excess == Excess::kCut ? std::min(*given, bounds.most) : *given;
  constexpr bool kIsWhole = std::is_integral_v<Number>;
  if (number < bounds.least || number > bounds.most || (kIsWhole && number != std::floor(number))) {
    return Invalid(
        fmt::format("{} must be a {}number from {} to {}{}", members.PathOf(name),
                    kIsWhole ? "whole " : "", bounds.least, bounds.most,
                    bounds.setting.empty() ? "" : fmt::format(" (workspaces.{})", bounds.setting)));
  }
  target = static_cast<Number>(number);
  return {};
}

Result<> ApplyLimits(const WorkspaceOptions& options, const Json& given, Excess excess,
                     WorkspaceLimits& limits) {
  if (given.is(Kind::kNull)) return {};
  const JsonMembers members =
      TRY(JsonMembers::Of(given, "limits", {"memory_mib", "cpu_cores", "processes", "disk_mib"}));
  const auto read = [&](const std::string& name, auto least, auto usual, auto most, auto& target) {
    const std::string setting = "max_" + name;
    const Bounds bounds{static_cast<double>(least), static_cast<double>(std::max(usual, most)),
                        setting};
    return ReadNumber(members, name, bounds, excess, target);
  };
  const WorkspaceLimits& usual = options.limits;
  const WorkspaceLimits& most = options.most;
  TRY(read("memory_mib", kLeastWorkspaceMemory.count, usual.memory.count, most.memory.count,
           limits.memory.count));
  TRY(read("cpu_cores", kLeastWorkspaceCores, usual.cpu_cores, most.cpu_cores, limits.cpu_cores));
  TRY(read("processes", kLeastWorkspaceProcesses, usual.processes, most.processes,
           limits.processes));
  return read("disk_mib", kLeastWorkspaceDisk.count, usual.disk.count, most.disk.count,
              limits.disk.count);
}

Result<> ApplyNetwork(const WorkspaceOptions& options, const std::string& word, Excess excess,
                      bool& has_network) {
  if (word.empty()) return {};
  if (word != "none" && word != "public") return Invalid(R"(network must be "none" or "public")");
  has_network = word == "public" && options.network == "public";
  if (word == "none" || has_network || excess == Excess::kCut) return {};
  return Fail("workspaces have no network here (workspaces.network)", ErrorKind::kForbidden);
}

Result<> ApplyBackend(const WorkspaceOptions& options, const std::string& name, Excess excess,
                      std::string& backend) {
  const bool is_allowed = name == options.backend || std::ranges::count(options.backends, name) > 0;
  if (is_allowed) backend = name;
  if (is_allowed || name.empty() || excess == Excess::kCut) return {};
  return Fail(
      fmt::format("this server does not offer the back end {} (workspaces.backends)", Quoted(name)),
      ErrorKind::kForbidden);
}

Result<std::string> CleanScript(std::string_view text) {
  if (text.size() > kLargestScript) {
    return Fail(fmt::format("startup_script is longer than {} bytes", kLargestScript),
                ErrorKind::kTooLarge);
  }
  if (text.contains('\0')) return Invalid("startup_script has a NUL; is it UTF-16?");
  return AsShellScript(Trim(WithoutByteOrderMark(text)));
}

Result<std::vector<std::string>> ParseSkills(const Json& list) {
  std::vector<std::string> skills;
  std::set<std::string> names;
  for (auto items = list.Items(); auto item = items.Next();) {
    if (!item->value.is(Kind::kString) || skills.size() == kMostSkills) {
      return Invalid(fmt::format(
          "skills must be a list of up to {} strings, each NAME or NAME@VERSION", kMostSkills));
    }
    const std::string& reference = skills.emplace_back(item->value.String());
    const std::string name = reference.substr(0, reference.find('@'));
    if (!names.insert(name).second)
      return Invalid(fmt::format("skills has {} twice", Quoted(name)));
  }
  return skills;
}

Result<> ReadName(const JsonMembers& members, const std::string& member, std::string& target) {
  const std::string name = TRY(members.OptionalString(member));
  if (name.empty()) return {};
  if (!IsPlainName(name, "-_.:@", kLongestSettingName))
    return Invalid(fmt::format("{} is {}, which is no name: up to {} letters, digits and -_.:@",
                               member, Quoted(name), kLongestSettingName));
  target = name;
  return {};
}

std::vector<std::string_view> StoredMembers() {
  std::vector<std::string_view> members = SettingMembers();
  members.insert(members.end(), {"mounts", "egress"});
  return members;
}

Result<> Apply(const WorkspaceOptions& options, const Json& layer, Excess excess,
               WorkspaceSettings& settings) {
  const JsonMembers members =
      TRY(JsonMembers::Of(MergeSettings(Json(), layer), "", StoredMembers()));
  TRY(ApplyBackend(options, AsciiLower(TRY(members.OptionalString("backend"))), excess,
                   settings.backend));
  TRY(ReadName(members, "image", settings.image));
  TRY(ReadName(members, "run_as", settings.run_as));
  TRY(ApplyLimits(options, TRY(members.Optional("limits", Kind::kObject)), excess,
                  settings.limits));
  TRY(ApplyNetwork(options, AsciiLower(TRY(members.OptionalString("network"))), excess,
                   settings.has_network));
  EnvironmentVariables variables =
      TRY(ParseEnvironment(TRY(members.Optional("environment", Kind::kObject))));
  variables.merge(settings.environment);
  settings.environment = std::move(variables);
  if (members.Find("startup_script")) {
    settings.startup_script = TRY(CleanScript(TRY(members.OptionalString("startup_script"))));
  }
  if (members.Find("skills"))
    settings.skills = TRY(ParseSkills(TRY(members.Optional("skills", Kind::kArray))));
  if (const std::optional<Json> mounts = members.Find("mounts"))
    settings.mounts = TRY(ParseMounts(*mounts));
  if (const std::optional<Json> egress = members.Find("egress"))
    settings.egress = std::make_shared<const EgressRules>(TRY(EgressRules::Parse(*egress)));
  if (members.Find("startup_once")) settings.startup_once = TRY(members.Flag("startup_once"));
  TRY(ReadNumber(members, "startup_timeout_seconds", {0.001, kLongestCommand.count()}, excess,
                 settings.startup_timeout));
  return ReadNumber(members, "idle_seconds", {0.1, kYear}, excess, settings.idle_time);
}

}  // namespace

std::vector<std::string_view> SettingMembers() {
  return {"image",        "limits",         "network",      "run_as",
          "environment",  "startup_script", "startup_once", "startup_timeout_seconds",
          "idle_seconds", "skills",         "backend"};
}

Result<WorkspaceSettings> CheckSettings(const WorkspaceOptions& options, const Json& layer) {
  WorkspaceSettings settings;
  TRY(Apply(options, layer, Excess::kRefuse, settings));
  return settings;
}

Result<WorkspaceSettings> ResolveSettings(const WorkspaceOptions& options, const Json& of_app,
                                          const Json& own) {
  WorkspaceSettings settings{.backend = options.backend,
                             .limits = options.limits,
                             .has_network = options.network == "public",
                             .run_as = options.run_as,
                             .startup_timeout = options.startup_timeout,
                             .idle_time = options.idle_time};
  for (const Json& layer : {of_app, own}) TRY(Apply(options, layer, Excess::kCut, settings));
  return settings;
}

Json MergeSettings(const Json& stored, const Json& changes) {
  std::map<std::string, Json, std::less<>> members;
  for (const Json& layer : {stored, changes}) {
    for (auto items = layer.Items(); auto item = items.Next();) members[item->name] = item->value;
  }
  JsonWriter json;
  json.BeginObject();
  for (const std::string_view name : StoredMembers()) {
    const auto found = members.find(name);
    if (found != members.end() && !found->second.is(Kind::kNull)) json.Member(name, found->second);
  }
  return json.EndObject().TakeJson();
}

Result<EnvironmentVariables> ParseEnvironment(const Json& object) {
  EnvironmentVariables variables;
  std::size_t size = 0;
  for (auto items = object.Items(); auto item = items.Next();) {
    const auto& [name, given] = *item;
    if (!IsPlainName(name, "_", kLongestVariableName) || std::isdigit(name.front()) != 0) {
      return Invalid(
          fmt::format("environment has {}, which is no variable's name: up to {} letters, digits "
                      "and _, and no digit first",
                      Quoted(name), kLongestVariableName));
    }
    const bool is_plain = given.is(Kind::kNumber) || given.is(Kind::kBoolean);
    const std::string value = is_plain ? std::string(given.text()) : given.String();
    if ((!is_plain && !given.is(Kind::kString)) || value.contains('\0')) {
      return Invalid(fmt::format("environment.{} must be a string with no NUL", name));
    }
    size += name.size() + value.size();
    if (size > kLargestEnvironment) {
      return Fail(fmt::format("environment has more than {} bytes", kLargestEnvironment),
                  ErrorKind::kTooLarge);
    }
    variables[name] = value;
  }
  return variables;
}

}  // namespace sandlot
