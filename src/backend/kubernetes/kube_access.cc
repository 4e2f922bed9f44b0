#include "backend/kubernetes/kube_access.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

// A part of a kubeconfig, whose paths start from its file's directory.
struct ConfigEntry {
  std::string Text(const std::string& name) const { return node[name].as<std::string>(""); }
  std::string Path(const std::string& name) const {
    return Text(name).empty() ? "" : directory / Text(name);
  }

  Result<std::string> Pem(const std::string& name) const {
    const std::optional<std::string> data = FromBase64(Text(name + "-data"));
    if (!data) return Fail(fmt::format("{}-data is not Base64", name));
    return data->empty() && !Path(name).empty() ? ReadFile(Path(name)) : *data;
  }

  YAML::Node node;
  std::filesystem::path directory;
};

// Of several files, the first to have it wins.
Result<ConfigEntry> FindEntry(const std::vector<ConfigEntry>& files, const std::string& kind,
                              const std::string& name) {
  for (const ConfigEntry& file : files) {
    for (const YAML::Node& entry : file.node[kind + "s"]) {
      if (entry["name"].as<std::string>("") == name)
        return ConfigEntry{entry[kind], file.directory};
    }
  }
  return Fail(fmt::format("it has no {} {}", kind, Quoted(name)));
}

Names PluginCommand(const ConfigEntry& exec) {
  Names command{
      "env",
      fmt::format(
          R"(KUBERNETES_EXEC_INFO={{"apiVersion":"{}","kind":"ExecCredential","spec":{{"interactive":false}}}})",
          exec.Text("apiVersion"))};
  for (const YAML::Node& variable : exec.node["env"])
    command.push_back(variable["name"].as<std::string>() + "=" +
                      variable["value"].as<std::string>());
  command.push_back(exec.Text("command").contains('/') ? exec.Path("command")
                                                       : exec.Text("command"));
  for (const YAML::Node& argument : exec.node["args"])
    command.push_back(argument.as<std::string>());
  return command;
}

}  // namespace

Result<> KubeAccess::Load(const KubernetesOptions& options) {
  std::string paths = options.config.empty() ? Environment("KUBECONFIG") : options.config;
  if (paths.empty() && !Environment("KUBERNETES_SERVICE_HOST").empty()) {
    TRY(LoadServiceAccount());
  } else {
    if (paths.empty()) paths = Environment("HOME") + "/.kube/config";
    Result<> loaded;
    try {
      loaded = LoadFiles(paths, options.context);
    } catch (const YAML::Exception& error) {
      loaded = Fail(error.what());
    }
    if (!loaded) return Fail(fmt::format("the kubeconfig {}: {}", paths, loaded.error().message));
  }
  if (!options.name_space.empty()) name_space = options.name_space;
  if (name_space.empty()) name_space = "default";
  return {};
}

Result<> KubeAccess::LoadServiceAccount() {
  const std::string folder = kServiceAccount;
  const std::string host = Environment("KUBERNETES_SERVICE_HOST");
  url = fmt::format("https://{}:{}", host.contains(':') ? "[" + host + "]" : host,
                    Environment("KUBERNETES_SERVICE_PORT"));
  transport.authorities = TRY(ReadFile(folder + "ca.crt"));
  name_space = Trim(TRY(ReadFile(folder + "namespace")));
  token_file_ = folder + "token";
  return {};
}

Result<> KubeAccess::LoadFiles(const std::string& paths, std::string context) {
  std::vector<ConfigEntry> files;
  const std::vector<std::string_view> names = Split(paths, ':');
  for (const std::filesystem::path path : names) {
    if (names.size() > 1 && !Exists(path)) continue;
    files.push_back(
        {YAML::Load(TRY(ReadTextFile(path))), std::filesystem::absolute(path).parent_path()});
    if (context.empty()) context = files.back().Text("current-context");
  }
  const ConfigEntry chosen = TRY(FindEntry(files, "context", context));
  const ConfigEntry cluster = TRY(FindEntry(files, "cluster", chosen.Text("cluster")));
  const ConfigEntry user = TRY(FindEntry(files, "user", chosen.Text("user")));
  name_space = chosen.Text("namespace");
  url = cluster.Text("server");
  if (url.ends_with('/')) url.pop_back();
  if (cluster.Text("insecure-skip-tls-verify") == "true")
    return Fail(
        "insecure-skip-tls-verify is not supported; give the cluster's certificate-authority");
  transport.authorities = TRY(cluster.Pem("certificate-authority"));
  transport.certificate = TRY(user.Pem("client-certificate"));
  transport.key = TRY(user.Pem("client-key"));
  token_ = user.Text("token");
  token_file_ = user.Path("tokenFile");
  if (const YAML::Node exec = user.node["exec"]; exec && exec.IsMap())
    plugin_ = PluginCommand({exec, user.directory});
  return {};
}

Result<> KubeAccess::RunPlugin() {
  const ProgramOutput output = TRY(CaptureProgram(plugin_, /*with_stderr=*/false));
  const Json status = Json::Parse(output.text, 8).value_or(Json())["status"];
  token_ = status["token"].String();
  if (!output.succeeded || token_.empty())
    return Unavailable("the kubeconfig's exec plugin gives no token; see the log");
  const std::optional<WallTime> expiry = ParseTime(status["expirationTimestamp"].String());
  expiry_ = expiry ? Later(*expiry, Seconds(-30)) : WallTime::max();
  return {};
}

Result<std::string> KubeAccess::Token(std::string_view refused) {
  if (!token_file_.empty()) return std::string(Trim(TRY(ReadTextFile(token_file_))));
  const std::scoped_lock lock(mutex_);
  if (!plugin_.empty() && (token_ == refused || Now() >= expiry_)) TRY(RunPlugin());
  return token_;
}

}  // namespace sandlot
