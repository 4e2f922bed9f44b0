#include "workspace/surroundings.h"

#include <fmt/core.h>

#include <cmath>

#include "base/crypto.h"
#include "base/embedded_file.h"
#include "base/json_writer.h"
#include "base/wall_time.h"
#include "channel/agent.h"
#include "channel/container.h"
#include "egress/proxy.h"
#include "skill/package.h"

namespace sandlot {

std::vector<EmbeddedFile> NodeProxyScript();

namespace {

constexpr std::size_t kStartupOutputBytes = 16 << 10;

struct Surroundings {
  // Returns its path.
  std::string AddFile(const std::string& name, std::string content) {
    files[name] = std::move(content);
    return fmt::format("{}/{}", kAgentFilesPath, name);
  }

  EnvironmentVariables variables;
  std::map<std::string, std::string> files;
  std::string apt_settings;
};

void AddProxy(Surroundings& guest, const std::string& certificates, bool is_hosted) {
  for (const auto& [name, url] : ProxyEnvironment())
    guest.variables[name] =
        is_hosted ? fmt::format("http://{}:{}", kHostedProxyAddress, kProxyPort) : url;
  guest.variables["no_proxy"] = guest.variables["NO_PROXY"] =
      "localhost,127.0.0.1,0.0.0.0,::1,sandbox";
  const std::string script =
      fmt::format("{}useProxyInWorkspace();\n", NodeProxyScript().front().content);
  guest.variables["NODE_OPTIONS"] = "--require=" + guest.AddFile("proxy.cjs", script);
  if (certificates.empty()) return;
  const std::string path = guest.AddFile("certificates.pem", certificates);
  for (const char* name : kCertificateVariables) guest.variables[name] = path;
  guest.variables["WGETRC"] = guest.AddFile("wgetrc", fmt::format("ca_certificate = {}\n", path));
  guest.apt_settings += fmt::format("Acquire::https::CaInfo \"{}\";\n", path);
}

void AddMirrors(Surroundings& guest, const WorkspaceOptions& options) {
  if (!options.npm_registry.empty()) guest.variables["NPM_CONFIG_REGISTRY"] = options.npm_registry;
  if (std::string_view index = options.pip_index; !index.empty()) {
    guest.variables["PIP_INDEX_URL"] = guest.variables["UV_DEFAULT_INDEX"] = index;
    // Or pip would ignore it.
    if (constexpr std::string_view kPlain = "http://"; index.starts_with(kPlain)) {
      index = index.substr(kPlain.size(), index.find('/', kPlain.size()) - kPlain.size());
      guest.variables["PIP_TRUSTED_HOST"] = index.substr(index.rfind('@') + 1);
    }
  }
  if (std::string_view mirror = options.apt_mirror; !mirror.empty()) {
    if (mirror.ends_with('/')) mirror.remove_suffix(1);
    const std::string sources = fmt::format(
        "deb {0} {1} main\ndeb {0}-security {1}-security main\n", mirror, kCodenameMark);
    guest.apt_settings +=
        fmt::format("Dir::Etc::sourcelist \"{}\";\n", guest.AddFile("sources.list", sources));
  }
}

JsonWriter BeginScriptCall(const WorkspaceSettings& settings, const std::string& script) {
  JsonWriter json;
  json.BeginObject()
      .Member("call", "startup")
      .Member("id", NewId("cmd_"))
      .Member("command", script);
  json.Member("timeout_seconds", settings.startup_timeout.count())
      .Member("output_bytes", kStartupOutputBytes);
  return json;
}

}  // namespace

Json ConfigureCall(const WorkspaceOptions& options, const WorkspaceSettings& settings,
                   const std::string& certificates, bool is_dedicated, bool is_hosted) {
  const WorkspaceLimits& limits = settings.limits;
  Surroundings guest{.variables{
      {"PATH", "/usr/local/sbin:/opt/node/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
      {"LANG", "C.UTF-8"},
      {"TZ", "UTC"},
      {"SHELL", "/bin/bash"},
      {"DEBIAN_FRONTEND", "noninteractive"},
      {"PIP_BREAK_SYSTEM_PACKAGES", "1"},
      {"PIP_ROOT_USER_ACTION", "ignore"},
      // Not a thread for each of the host's cores.
      {"OPENBLAS_NUM_THREADS", fmt::format("{}", std::ceil(limits.cpu_cores))}}};
  if (settings.has_network) AddProxy(guest, certificates, is_hosted);
  AddMirrors(guest, options);
  if (!guest.apt_settings.empty())
    guest.variables["APT_CONFIG"] = guest.AddFile("apt.conf", guest.apt_settings);
  for (const auto& [name, value] : settings.environment) guest.variables[name] = value;

  JsonWriter json;
  json.BeginObject().Member("call", "configure").Member("protocol", kAgentProtocol);
  json.Member("user", settings.run_as).Member("dedicated", is_dedicated);
  const WorkspaceMount* over = MountOverVolume(settings.mounts);
  json.Member("keeps_owner", over != nullptr && !over->host_path.view().empty());
  json.Key("environment").Object(guest.variables).Key("files").Object(guest.files);
  json.Key("limits").BeginObject().Member("memory_mib", limits.memory.count);
  json.Member("cpu_cores", limits.cpu_cores);
  json.Member("processes", limits.processes).Member("disk_mib", limits.disk.count);
  return json.Member("log_bytes", options.log.bytes()).EndObject().EndObject().TakeJson();
}

Json StartupCall(const WorkspaceSettings& settings) {
  const std::string& script = settings.startup_script;
  JsonWriter json = BeginScriptCall(settings, script);
  json.Member("digest", script.empty() ? "" : Sha256Hex(script))
      .Member("once", settings.startup_once);
  return json.EndObject().TakeJson();
}

Json EntrypointCall(const WorkspaceSettings& settings, const SkillVersion& skill,
                    const std::string& directory) {
  JsonWriter json = BeginScriptCall(settings, fmt::format("bash ./{}", kEntrypoint));
  json.Member("skill", skill.name).Member("digest", skill.version).Member("once", true);
  return json.Member("directory", directory).EndObject().TakeJson();
}

}  // namespace sandlot
