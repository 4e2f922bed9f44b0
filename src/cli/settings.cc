#include "cli/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <variant>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/platform_settings.h"
#include "cli/settings_table.h"

namespace sandlot {
namespace {

constexpr std::string_view kVariablePrefix = "SANDLOT_";

using List = std::vector<std::string>;
using Value =
    std::variant<std::monostate, std::string, bool, double, List>;  // Or of some other type.

std::string_view SectionOf(std::string_view name) { return name.substr(0, name.find('.')); }

std::string VariableFor(std::string_view name) {
  std::string variable = std::string(kVariablePrefix) + AsciiUpper(name);
  std::ranges::replace(variable, '.', '_');
  return variable;
}

// Spaces, line breaks and commas separate entries, except a comma as in "numpy>=2,<3".
List SplitList(std::string text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_in_range = text[i] == ',' && std::string_view("<>=!~").contains(text[i + 1]);
    if (std::string_view(",\t\r\n").contains(text[i]) && !is_in_range) text[i] = ' ';
  }
  const std::vector<std::string_view> entries = Split(text, ' ');
  return {entries.begin(), entries.end()};
}

// `subject` names the setting as it was written.
Result<> Assign(const Setting& setting, const Value& value, std::string_view subject) {
  if (auto* const* list = std::get_if<List*>(&setting.target)) {
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr && !std::holds_alternative<List>(value)) {
      return Fail(fmt::format("{} must be a list of strings", subject));
    }
    **list = text != nullptr ? SplitList(*text) : std::get<List>(value);
    return {};
  }
  if (auto* const* text = std::get_if<std::string*>(&setting.target)) {
    if (!std::holds_alternative<std::string>(value))
      return Fail(fmt::format("{} must be a string", subject));
    **text = std::get<std::string>(value);
    return {};
  }
  if (auto* const* flag = std::get_if<bool*>(&setting.target)) {
    if (!std::holds_alternative<bool>(value))
      return Fail(fmt::format("{} must be true or false", subject));
    **flag = std::get<bool>(value);
    return {};
  }
  auto* const* count = std::get_if<std::uint64_t*>(&setting.target);
  const double number = std::holds_alternative<double>(value) ? std::get<double>(value) : NAN;
  const bool in_range = number >= setting.least && number <= setting.most;
  if (!in_range || (count != nullptr && number != std::floor(number))) {
    return Fail(fmt::format("{} must be a {}number from {} to {}", subject,
                            count != nullptr ? "whole " : "", setting.least, setting.most));
  }
  if (count != nullptr) **count = static_cast<std::uint64_t>(number);
  if (auto* const* real = std::get_if<double*>(&setting.target)) **real = number;
  if (auto* const* time = std::get_if<Seconds*>(&setting.target)) **time = Seconds(number);
  return {};
}

std::unexpected<Error> Unknown(const std::vector<Setting>& table, std::string_view subject,
                               std::string_view section) {
  std::vector<std::string_view> neighbours;
  for (const Setting& setting : table) {
    if (SectionOf(setting.name) == section) neighbours.push_back(setting.name);
  }
  return Fail(fmt::format("{} is not a setting; see docs/configuration.md{}{}", subject,
                          neighbours.empty() ? "" : " for ", fmt::join(neighbours, ", ")));
}

Value FromToml(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* array = node.as_array()) {
    List entries;
    for (const toml::node& entry : *array) {
      if (!entry.is_string()) return {};
      const std::string_view text = Trim(entry.as_string()->get());
      if (!text.empty()) entries.emplace_back(text);
    }
    return entries;
  }
  return node.is_number() ? Value(node.value_or<double>(NAN)) : Value();
}

Value FromText(const Setting& setting, std::string_view text) {
  if (std::holds_alternative<std::string*>(setting.target) ||
      std::holds_alternative<List*>(setting.target))
    return std::string(text);
  if (!std::holds_alternative<bool*>(setting.target))
    return ParseNumber<double>(text).value_or(NAN);
  const std::string word = AsciiLower(text);
  if (word == "true" || word == "1") return true;
  return word == "false" || word == "0" ? Value(false) : Value();
}

Result<> ApplyToml(const std::vector<Setting>& table, const std::string& file,
                   const toml::table& values, const std::string& prefix) {
  for (const auto& [key, node] : values) {
    const std::string written = prefix + std::string(key.str());
    const std::string name = AsciiLower(written);
    const std::string subject =
        fmt::format("{}, line {}: {}", file, key.source().begin.line, written);
    const bool is_section =
        std::ranges::any_of(table, [&](const Setting& s) { return SectionOf(s.name) == name; });
    if (const auto setting = std::ranges::find(table, name, &Setting::name);
        setting != table.end()) {
      TRY(Assign(*setting, FromToml(node), subject));
    } else if (node.is_table() && (is_section || !node.as_table()->empty())) {
      TRY(ApplyToml(table, file, *node.as_table(), written + "."));
    } else {
      return Unknown(table, subject, SectionOf(name));
    }
  }
  return {};
}

Result<> ApplyFile(const std::vector<Setting>& table, const std::string& file) {
  const std::string text = TRY(ReadTextFile(file));
  try {
    return ApplyToml(table, file, toml::parse(text), "");
  } catch (const toml::parse_error& error) {
    return Fail(
        fmt::format("{}, line {}: {}", file, error.source().begin.line, error.description()));
  }
}

// Scripts use names such as SANDLOT_HOST, and Kubernetes adds SANDLOT_SERVICE_HOST,
// SANDLOT_DB_PORT_5432_TCP and the like for services whose names start with ours.
bool IsMeantAsSetting(std::string_view variable) {
  const bool has_section = variable.substr(kVariablePrefix.size()).contains('_');
  const std::string words = std::string(variable) + "_";
  const bool is_service_link = words.contains("_PORT_") || words.ends_with("_SERVICE_HOST_");
  return has_section && !is_service_link;
}

Result<> ApplyVariable(const std::vector<Setting>& table, std::string_view variable,
                       std::string_view text) {
  if (variable == "SANDLOT_API_KEY" || variable == "SANDLOT_ROOT_KEY" ||
      variable == "SANDLOT_VAULT_KEY" || variable == "SANDLOT_CONFIG" ||
      variable == "SANDLOT_URL" || variable == "SANDLOT_AS")
    return {};
  std::string_view section;
  for (const Setting& setting : table) {
    if (variable == VariableFor(setting.name)) {
      // Compose files and templates leave a variable empty to mean "not set".
      if (text.empty()) return {};
      return Assign(setting, FromText(setting, text),
                    fmt::format("{} ({})", variable, setting.name));
    }
    if (setting.name.contains('.') &&
        variable.starts_with(VariableFor(SectionOf(setting.name)) + "_")) {
      section = SectionOf(setting.name);
    }
  }
  if (!section.empty() || IsMeantAsSetting(variable)) return Unknown(table, variable, section);
  Log(LogLevel::kWarning, "ignored_variable").With("name", ToUtf8(variable));
  return {};
}

std::string DefaultDataDirectory() {
  if (::geteuid() == 0) return kRootsDataDirectory;
  const std::string data = Environment("XDG_DATA_HOME");
  return (data.empty() ? Environment("HOME") + "/.local/share" : data) + "/sandlot";
}

bool ServesRuns(std::string_view backend) {
  return backend != "opensandbox" && backend != "devbox";
}
bool ServesWorkspaces(std::string_view backend) { return backend != "lambda"; }

Result<> ChooseBackends(Settings& settings) {
  const auto check = [](std::string_view setting, std::string& name, auto serves) -> Result<> {
    name = AsciiLower(name);
    std::vector<std::string_view> known;
    std::ranges::copy_if(kBackendNames, std::back_inserter(known), serves);
    if (std::ranges::count(known, name) > 0) return {};
    return Fail(
        fmt::format("{} has {}; it takes {}", setting, Quoted(name), fmt::join(known, ", ")));
  };
  TRY(check("backend", settings.backend, [](std::string_view) { return true; }));
  Settings usual;
  UseBackend(usual, settings.backend);
  if (settings.runs_backend.empty()) settings.runs_backend = usual.runs_backend;
  if (settings.workspaces.backend.empty()) settings.workspaces.backend = usual.workspaces.backend;
  TRY(check("runs.backend", settings.runs_backend, ServesRuns));
  TRY(check("workspaces.backend", settings.workspaces.backend, ServesWorkspaces));
  for (std::string& name : settings.workspaces.backends)
    TRY(check("workspaces.backends", name, ServesWorkspaces));
  TRY(settings.kubernetes.Placement());
  return {};
}

// Neither is quoted, since it may hold a password.
Result<> CheckStorage(const StorageOptions& storage) {
  if (const std::string& url = storage.database;
      !url.empty() && !url.starts_with("postgresql://") && !url.starts_with("postgres://"))
    return Fail("database must start with postgresql://; leave it out for SQLite");
  if (const std::string url = AsciiLower(storage.blobs.url);
      !url.empty() && !url.starts_with("s3://"))
    return Fail("blobs must start with s3://; leave it out for the data directory");
  return {};
}

Result<> CheckTogether(const Settings& settings) {
  if (!ParseLogLevel(settings.log_level)) {
    return Fail("server.log_level must be debug, info, warning or error");
  }
  if (settings.limits.timeout > settings.limits.max_timeout) {
    return Fail(
        fmt::format("limits.timeout_seconds ({:g}) is above limits.max_timeout_seconds ({:g})",
                    settings.limits.timeout.count(), settings.limits.max_timeout.count()));
  }
  TRY(CheckStorage(settings.storage));
  if (settings.isolation != "full" && !settings.is_basic())
    return Fail("isolation must be full or basic");
  for (const std::string& name : settings.native.warm) {
    if (FindRuntime(name) == Runtimes().size()) {
      return Fail(
          fmt::format("runs.warm: there is no fork server \"{}\"; docs/architecture.md "
                      "lists them",
                      name));
    }
  }
  if (settings.total_memory != MiB() && settings.total_memory < settings.limits.memory) {
    return Fail("runs.total_memory_mib is below limits.memory_mib");
  }
  if (const std::string& disk = settings.native_workspaces.disk;
      disk != "image" && disk != "directory") {
    return Fail("workspaces.disk must be image or directory");
  }
  if (const std::string& network = settings.workspaces.network;
      network != "public" && network != "none") {
    return Fail("workspaces.network must be public or none");
  }
  if (const std::string url = AsciiLower(settings.previews.public_url);
      !url.empty() && !url.starts_with("http://") && !url.starts_with("https://")) {
    return Fail("previews.public_url must start with http:// or https://");
  }
  TRY(EgressPolicy::From(settings.network));
  return {};
}

}  // namespace

std::string FindSettingsFile() {
  std::string directory = ::geteuid() == 0 ? "/etc" : Environment("XDG_CONFIG_HOME");
  if (directory.empty()) directory = Environment("HOME") + "/.config";
  const std::string file = directory + "/sandlot/sandlot.toml";
  return Exists(file) ? file : "";
}

Result<Settings> LoadSettings(const std::string& file, const std::vector<std::string>& environment,
                              const std::string& platform) {
  Settings settings{.file = file};
  if (!platform.empty()) TRY(ReadPlatform(platform, environment, settings));
  const std::vector<Setting> table = AllSettings(settings);
  if (!file.empty()) TRY(ApplyFile(table, file));
  for (const std::string_view entry : environment) {
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with(kVariablePrefix) || equals == std::string_view::npos) continue;
    TRY(ApplyVariable(table, entry.substr(0, equals), Trim(entry.substr(equals + 1))));
  }
  if (!platform.empty()) CompletePlatform(settings);
  if (settings.storage.directory.empty()) settings.storage.directory = DefaultDataDirectory();
  if (settings.image.directory.empty()) settings.image.directory = DefaultImageDirectory();
  for (std::string* path :
       {&settings.image.directory, &settings.image.node, &settings.packages.directory}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
  }
  for (std::string* word :
       {&settings.native_workspaces.disk, &settings.workspaces.network, &settings.isolation})
    *word = AsciiLower(*word);
  TRY(ChooseBackends(settings));
  TRY(CheckTogether(settings));
  return settings;
}

void UseBackend(Settings& settings, const std::string& name) {
  settings.runs_backend = ServesRuns(name) ? name : "native";
  settings.workspaces.backend = ServesWorkspaces(name) ? name : "native";
}

}  // namespace sandlot
