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

namespace sandlot {
namespace {

constexpr std::string_view kVariablePrefix = "SANDLOT_";

using List = std::vector<std::string>;
using Value =
    std::variant<std::monostate, std::string, bool, double, List>;  // Or of some other type.

struct Setting {
  std::string_view name;
  std::variant<std::string*, bool*, std::uint64_t*, double*, Seconds*, List*> target;
  double least = 0;
  double most = 0;
};

constexpr double kDay = 86400;
constexpr double kTiB = 1 << 20;
constexpr double kCentury = 36500 * kDay;

std::vector<Setting> WorkspaceTable(WorkspaceOptions& options, NativeWorkspaceSettings& native) {
  const auto least_memory = static_cast<double>(kLeastWorkspaceMemory.count);
  const auto least_disk = static_cast<double>(kLeastWorkspaceDisk.count);
  return {
      {"workspaces.enabled", &options.enabled},
      {"workspaces.backend", &options.backend},
      {"workspaces.backends", &options.backends},
      {"workspaces.disk", &native.disk},
      {"workspaces.running", &native.running, 1, 20'000},
      {"workspaces.total_memory_mib", &native.total_memory.count, 0, 64 * kTiB},
      {"workspaces.reserve_mib", &options.reserve.count, 0, 1024 * kTiB},
      {"workspaces.memory_mib", &options.limits.memory.count, least_memory, kTiB},
      {"workspaces.cpu_cores", &options.limits.cpu_cores, kLeastWorkspaceCores, 1024},
      {"workspaces.processes", &options.limits.processes, kLeastWorkspaceProcesses, 100'000},
      {"workspaces.disk_mib", &options.limits.disk.count, least_disk, 8 * kTiB},
      {"workspaces.max_memory_mib", &options.most.memory.count, least_memory, kTiB},
      {"workspaces.max_cpu_cores", &options.most.cpu_cores, kLeastWorkspaceCores, 1024},
      {"workspaces.max_processes", &options.most.processes, kLeastWorkspaceProcesses, 100'000},
      {"workspaces.max_disk_mib", &options.most.disk.count, least_disk, 8 * kTiB},
      {"workspaces.network", &options.network},
      {"workspaces.run_as", &options.run_as},
      {"workspaces.idle_seconds", &options.idle_time, 0.1, 365 * kDay},
      {"workspaces.archive_seconds", &options.archive_time, 0, kCentury},
      {"workspaces.skill_mib", &options.skill.count, 1, kTiB},
      {"workspaces.timeout_seconds", &options.timeout, 0.001, kDay},
      {"workspaces.startup_timeout_seconds", &options.startup_timeout, 0.001, kDay},
      {"workspaces.output_kib", &options.output_kib, 1, 1024},
      {"workspaces.log_mib", &options.log.count, 0, kTiB},
      {"workspaces.pip_index", &options.pip_index},
      {"workspaces.npm_registry", &options.npm_registry},
      {"workspaces.apt_mirror", &options.apt_mirror},
      {"workspaces.crash_at", &options.crash_at},
  };
}

std::vector<Setting> ClusterTable(Settings& settings) {
  KubernetesOptions& kubernetes = settings.kubernetes;
  StorageOptions& storage = settings.storage;
  return {
      {"backend", &settings.backend},
      {"docker.host", &settings.docker.host},
      {"docker.runtime", &settings.docker.runtime},
      {"kubernetes.config", &kubernetes.config},
      {"kubernetes.context", &kubernetes.context},
      {"kubernetes.namespace", &kubernetes.name_space},
      {"kubernetes.image", &kubernetes.image},
      {"kubernetes.pull_secrets", &kubernetes.pull_secrets},
      {"kubernetes.runtime_class", &kubernetes.runtime_class},
      {"kubernetes.node_selector", &kubernetes.node_selector},
      {"kubernetes.tolerations", &kubernetes.tolerations},
      {"kubernetes.storage_class", &kubernetes.storage_class},
      {"kubernetes.overcommit", &kubernetes.overcommit, 1, 1000},
      {"kubernetes.schedule_seconds", &kubernetes.schedule_time, 1, 3600},
      {"kubernetes.start_seconds", &kubernetes.start_time, 1, 3600},
      {"database", &storage.database},
      {"blobs", &storage.blobs.url},
      {"s3.endpoint", &storage.blobs.endpoint},
      {"s3.region", &storage.blobs.region},
      {"s3.virtual_hosts", &storage.blobs.virtual_hosts},
      {"replicas.listen", &storage.replicas.listen},
      {"replicas.lease_seconds", &storage.replicas.lease, 1, 3600},
  };
}

std::vector<Setting> AllSettings(Settings& settings) {
  RunLimits& limits = settings.limits;
  NetworkOptions& network = settings.network;
  PackageOptions& packages = settings.packages;
  std::vector<Setting> table{
      {"server.listen", &settings.listen},
      {"server.data_dir", &settings.storage.directory},
      {"server.log_level", &settings.log_level},
      {"server.shutdown_seconds", &settings.shutdown_time, 0, kDay},
      {"limits.timeout_seconds", &limits.timeout, 0.001, kDay},
      {"limits.max_timeout_seconds", &limits.max_timeout, 0.001, kDay},
      {"limits.cpu_seconds", &limits.cpu_time, 0.1, 1000 * kDay},
      {"limits.cpu_cores", &limits.cpu_cores, 0.05, 1024},
      {"limits.memory_mib", &limits.memory.count, 32, kTiB},
      {"limits.disk_mib", &limits.disk.count, 1, kTiB},
      {"limits.file_mib", &limits.file.count, 1, kTiB},
      {"limits.files", &limits.files, 0, 100'000},
      {"limits.processes", &limits.processes, 8, 100'000},
      {"limits.code_characters", &limits.code_characters, 1, 10'000'000},
      {"limits.console_characters", &limits.console_characters, 1, 10'000'000},
      {"limits.request_mib", &limits.request.count, 1, 256},
      {"limits.result_mib", &limits.result.count, 1, 256},
      {"limits.nesting_depth", &limits.nesting_depth, 1, 400},
      {"runs.backend", &settings.runs_backend},
      {"runs.concurrency", &settings.admission.concurrency, 0, 10'000},
      {"runs.project_concurrency", &settings.admission.project_concurrency, 0, 10'000},
      {"runs.total_memory_mib", &settings.total_memory.count, 0, 64 * kTiB},
      {"runs.overcommit", &settings.overcommit, 1, 1000},
      {"runs.queue", &settings.admission.queue, 0, 1'000'000},
      {"runs.queue_mib", &settings.admission.queue_size.count, 1, kTiB},
      {"runs.spares", &settings.native.spares, 0, 256},
      {"runs.recycle_after", &settings.native.recycle_after, 1, 1e12},
      {"runs.warm", &settings.native.warm},
      {"runs.idle_seconds", &settings.native.idle_time, 1, 365 * kDay},
      {"runs.fork", &settings.native.fork},
      {"files.expiry_seconds", &settings.storage.file_expiry, 0, kCentury},
      {"variables.expiry_seconds", &settings.storage.variable_expiry, 0, kCentury},
      {"history.enabled", &settings.history.enabled},
      {"history.values", &settings.history.values},
      {"history.value_kib", &settings.history.value_kib, 1, 256 << 10},
      {"history.expiry_seconds", &settings.history.expiry, 0, kCentury},
      {"history.size_mib", &settings.history.size.count, 1, kTiB},
      {"network.enabled", &network.enabled},
      {"network.allow", &network.allow},
      {"network.deny", &network.deny},
      {"network.allow_internal", &network.allow_internal},
      {"network.proxy", &network.proxy},
      {"network.leave_addresses_to_proxy", &network.leave_addresses_to_proxy},
      {"network.ca_file", &network.ca_file},
      {"network.requests", &network.requests, 1, 1e9},
      {"network.traffic_mib", &network.traffic.count, 1, kTiB},
      {"modules.python", &settings.modules.python},
      {"modules.javascript", &settings.modules.javascript},
      {"packages.apt", &packages.apt},
      {"packages.pip", &packages.pip},
      {"packages.npm", &packages.npm},
      {"packages.directory", &packages.directory},
      {"packages.offline", &packages.offline},
      {"packages.pip_index", &packages.pip_index},
      {"packages.npm_registry", &packages.npm_registry},
      {"packages.timeout_seconds", &packages.timeout, 1, kDay},
      {"packages.memory_mib", &packages.memory.count, 128, kTiB},
      {"previews.listen", &settings.previews.listen},
      {"previews.public_url", &settings.previews.public_url},
      {"previews.share_api_origin", &settings.previews.share_api_origin},
      {"previews.ttl_seconds", &settings.previews.ttl, 1, 365 * kDay},
      {"previews.max_ttl_seconds", &settings.previews.max_ttl, 1, 365 * kDay},
      {"image.name", &settings.image.name},
      {"image.directory", &settings.image.directory},
      {"image.debian_mirror", &settings.image.debian_mirror},
      {"image.node", &settings.image.node},
      {"jail.first_host_id", &settings.first_host_id, 100'000, 2'147'000'000},
  };
  std::ranges::copy(WorkspaceTable(settings.workspaces, settings.native_workspaces),
                    std::back_inserter(table));
  std::ranges::copy(ClusterTable(settings), std::back_inserter(table));
  return table;
}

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
      variable == "SANDLOT_VAULT_KEY" || variable == "SANDLOT_CONFIG" || variable == "SANDLOT_URL")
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
  if (::geteuid() == 0) return "/var/lib/sandlot";
  const std::string data = Environment("XDG_DATA_HOME");
  return (data.empty() ? Environment("HOME") + "/.local/share" : data) + "/sandlot";
}

Result<> ChooseBackends(Settings& settings) {
  const auto check = [](std::string_view setting, std::string& name) -> Result<> {
    name = AsciiLower(name);
    if (std::ranges::count(kBackendNames, name) > 0) return {};
    return Fail(fmt::format("{} has {}; it takes {}", setting, Quoted(name),
                            fmt::join(kBackendNames, ", ")));
  };
  TRY(check("backend", settings.backend));
  for (const auto& [setting, name] : {std::pair{"runs.backend", &settings.runs_backend},
                                      {"workspaces.backend", &settings.workspaces.backend}}) {
    if (name->empty()) *name = settings.backend;
    TRY(check(setting, *name));
  }
  for (std::string& name : settings.workspaces.backends) TRY(check("workspaces.backends", name));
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
    return Fail("server.log_level must be info, warning or error");
  }
  if (settings.limits.timeout > settings.limits.max_timeout) {
    return Fail(
        fmt::format("limits.timeout_seconds ({:g}) is above limits.max_timeout_seconds ({:g})",
                    settings.limits.timeout.count(), settings.limits.max_timeout.count()));
  }
  TRY(CheckStorage(settings.storage));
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

Result<Settings> LoadSettings(const std::string& file,
                              const std::vector<std::string>& environment) {
  Settings settings;
  const std::vector<Setting> table = AllSettings(settings);
  if (!file.empty()) TRY(ApplyFile(table, file));
  for (const std::string_view entry : environment) {
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with(kVariablePrefix) || equals == std::string_view::npos) continue;
    TRY(ApplyVariable(table, entry.substr(0, equals), Trim(entry.substr(equals + 1))));
  }
  if (settings.storage.directory.empty()) settings.storage.directory = DefaultDataDirectory();
  if (settings.image.directory.empty()) settings.image.directory = DefaultImageDirectory();
  for (std::string* path :
       {&settings.image.directory, &settings.image.node, &settings.packages.directory}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
  }
  for (std::string* word : {&settings.native_workspaces.disk, &settings.workspaces.network})
    *word = AsciiLower(*word);
  TRY(ChooseBackends(settings));
  TRY(CheckTogether(settings));
  return settings;
}

std::vector<std::string> SettingNames() {
  Settings settings;
  std::vector<std::string> names;
  for (const Setting& setting : AllSettings(settings)) names.emplace_back(setting.name);
  return names;
}

}  // namespace sandlot
