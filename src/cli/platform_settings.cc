#include "cli/platform_settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/foreign_values.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kHighestPort = 65535;

void NoteIgnored(const ForeignValues& values, std::string_view names, Platform& platform) {
  for (const std::string_view name : Split(names, ' ')) {
    if (!values.Text(std::string(name)).empty()) platform.ignored.emplace_back(name);
  }
}

Result<std::string> ProxyIn(const ForeignValues& values, const std::string& name,
                            std::string_view scheme = "http") {
  std::string url = values.Text(name).empty() ? values.Text(AsciiLower(name)) : values.Text(name);
  if (!url.empty() && !url.contains("://")) url = fmt::format("{}://{}", scheme, url);
  if (EgressPolicy::From({.proxy = url})) return url;
  return Fail(name + " must be http://[USER:PASSWORD@]HOST[:PORT], or the same with socks5://");
}

// Its forms are many, and one that we do not know can only match a host that does not exist.
std::vector<std::string> HostsWithoutProxy(const ForeignValues& values) {
  std::vector<std::string> hosts;
  for (std::string entry : values.List(values.Text("NO_PROXY").empty() ? "no_proxy" : "NO_PROXY")) {
    if (entry.starts_with('.')) entry.erase(0, 1);
    if (std::ranges::count(entry, ':') == 1) entry.erase(entry.find(':'));
    if (entry == "*" || HostList::Parse({entry}, "")) hosts.push_back(entry);
  }
  return hosts;
}

Result<> ReadFastGptNetwork(const ForeignValues& values, NetworkOptions& network) {
  network.enabled = true;
  if (std::vector<std::string> direct = HostsWithoutProxy(values);
      std::ranges::count(direct, "*") == 0) {
    network.proxy = TRY(ProxyIn(values, "ALL_PROXY"));
    network.http_proxy = TRY(ProxyIn(values, "HTTP_PROXY"));
    network.https_proxy = TRY(ProxyIn(values, "HTTPS_PROXY"));
    network.no_proxy = std::move(direct);
  }
  if (TRY(values.Flag("CHECK_INTERNAL_IP", true))) return {};
  network.allow_internal = {"10.0.0.0/8",     "100.64.0.0/10", "172.16.0.0/12",
                            "192.168.0.0/16", "198.18.0.0/15", "fc00::/7"};
  // Clouds' and clusters' own services, which it refuses all the same.
  network.deny = {"100.100.100.200",          "fd00:ec2::254",           "metadata",
                  "metadata.google.internal", "metadata.tencentyun.com", "kubernetes",
                  "kubernetes.default",       "kubernetes.default.svc"};
  return {};
}

Result<> ReadFastGpt(ForeignValues& values, Settings& settings) {
  TRY(values.AddDotEnv(".env"));
  settings.platform.port = TRY(values.Number("SANDBOX_PORT", 0, kHighestPort)).value_or(3000);
  settings.platform.key = values.Text("SANDBOX_TOKEN");
  if (!std::ranges::all_of(settings.platform.key, [](char c) { return c > ' ' && c <= '~'; }))
    return Fail("SANDBOX_TOKEN must be printable ASCII, without spaces");

  FastGptOptions& door = settings.fastgpt;
  for (const auto& [name, target, most] :
       {std::tuple{"SANDBOX_POOL_SIZE", &door.pool_size, 100},
        {"SANDBOX_QUEUE_ID_CONCURRENCY", &door.queue_id_concurrency, 100},
        {"SANDBOX_API_MAX_BODY_MB", &door.request.count, 100},
        {"SANDBOX_MAX_OUTPUT_MB", &door.result.count, 100},
        {"SANDBOX_MAX_TMP_MB", &settings.limits.disk.count, 1024},
        {"SANDBOX_REQUEST_MAX_COUNT", &door.http.requests, 1000},
        {"SANDBOX_REQUEST_MAX_BODY_MB", &door.http.body.count, 100},
        {"SANDBOX_REQUEST_MAX_RESPONSE_MB", &door.http.response.count, 100}}) {
    *target = TRY(values.Number(name, 1, most)).value_or(*target);
  }
  for (const auto& [name, target, most] :
       {std::tuple{"SANDBOX_MAX_TIMEOUT", &door.timeout, 600'000},
        {"SANDBOX_REQUEST_TIMEOUT", &door.http.timeout, 300'000}}) {
    if (const auto given = TRY(values.Number(name, 1000, most))) *target = Milliseconds(*given);
  }
  if (const auto given = TRY(values.Number("SANDBOX_MAX_MEMORY_MB", 32, 4096)))
    door.memory = {*given + kFastGptRuntimeMemory.count};
  for (const auto& [name, target] :
       {std::pair{"SANDBOX_JS_ALLOWED_MODULES", &door.modules.javascript},
        {"SANDBOX_PYTHON_ALLOWED_MODULES", &door.modules.python}}) {
    if (!values.Text(name).empty()) *target = values.List(name);
  }
  settings.admission.queue = 1'000'000;  // It refuses nothing as busy.
  NoteIgnored(values,
              "SANDBOX_DISABLE_SECCOMP LOG_ENABLE_CONSOLE LOG_CONSOLE_LEVEL LOG_ENABLE_OTEL",
              settings.platform);
  return ReadFastGptNetwork(values, settings.network);
}

Result<> ReadDifyNetwork(const ForeignValues& values, NetworkOptions& network) {
  network.enabled = TRY(values.Flag("ENABLE_NETWORK", true));
  network.proxy = TRY(ProxyIn(values, "SOCKS5_PROXY", "socks5"));
  if (network.proxy.empty()) {
    network.http_proxy = TRY(ProxyIn(values, "HTTP_PROXY"));
    network.https_proxy = TRY(ProxyIn(values, "HTTPS_PROXY"));
  }
  // Its Compose file leaves the container no way out but the proxy, not even for DNS.
  network.leave_unknown_names_to_proxy =
      !(network.proxy + network.http_proxy + network.https_proxy).empty();
  return {};
}

Result<> ReadDify(ForeignValues& values, Settings& settings) {
  TRY(values.AddYaml("conf/config.yaml",
                     {{"app.port", "SANDBOX_PORT"},
                      {"app.key", "API_KEY"},
                      {"max_workers", "MAX_WORKERS"},
                      {"max_requests", "MAX_REQUESTS"},
                      {"worker_timeout", "WORKER_TIMEOUT"},
                      {"enable_network", "ENABLE_NETWORK"},
                      {"enable_preload", "ENABLE_PRELOAD"},
                      {"proxy.socks5", "SOCKS5_PROXY"},
                      {"proxy.http", "HTTP_PROXY"},
                      {"proxy.https", "HTTPS_PROXY"},
                      {"python_pip_mirror_url", "PIP_MIRROR_URL"},
                      {"python_path", "PYTHON_PATH"},
                      {"nodejs_path", "NODEJS_PATH"},
                      {"allowed_syscalls", "ALLOWED_SYSCALLS"},
                      {"python_deps_update_interval", "PYTHON_DEPS_UPDATE_INTERVAL"}}));
  settings.platform.port = TRY(values.Number("SANDBOX_PORT", 0, kHighestPort)).value_or(8194);
  settings.platform.key = values.Text("API_KEY");

  DifyOptions& door = settings.dify;
  door.workers = TRY(values.Number("MAX_WORKERS", 0, 1'000'000)).value_or(0);
  door.requests = TRY(values.Number("MAX_REQUESTS", 0, 1'000'000)).value_or(0);
  if (const auto given = TRY(values.Number("WORKER_TIMEOUT", 0, 86400)))
    door.timeout = Seconds(*given > 0 ? *given : 5);
  door.preload = TRY(values.Flag("ENABLE_PRELOAD", false));
  settings.native.warm = {"python-jinja"};

  Requirements requirements = TRY(ReadRequirements(kDifyRequirements));
  settings.platform.requirements = std::move(requirements.packages);
  settings.packages.pip_index =
      requirements.index.empty() ? values.Text("PIP_MIRROR_URL") : requirements.index;
  NoteIgnored(values,
              "PYTHON_PATH NODEJS_PATH ALLOWED_SYSCALLS PYTHON_DEPS_UPDATE_INTERVAL "
              "SYSTEM_LIB_REQUIREMENTS PYTHON_LIB_PATH",
              settings.platform);
  return ReadDifyNetwork(values, settings.network);
}

}  // namespace

Result<> ReadPlatform(const std::string& name, const std::vector<std::string>& environment,
                      Settings& settings) {
  ForeignValues values;
  values.AddEnvironment(environment);
  const bool has_our_key = !values.Text("SANDLOT_API_KEY").empty();
  TRY(name == "fastgpt" ? ReadFastGpt(values, settings) : ReadDify(values, settings));
  settings.platform.name = name;
  settings.platform.is_open = settings.platform.key.empty() && !has_our_key;
  settings.workspaces.enabled = false;
  settings.listen.clear();
  return {};
}

void CompletePlatform(Settings& settings) {
  const Platform& platform = settings.platform;
  std::string& listen = settings.listen;
  if (listen.empty())
    listen = platform.is_open && !settings.open_without_key ? "127.0.0.1" : "0.0.0.0";
  if (!listen.contains(':') || listen.ends_with(']')) listen += fmt::format(":{}", platform.port);
  std::ranges::copy(platform.requirements, std::back_inserter(settings.packages.pip));
}

}  // namespace sandlot
