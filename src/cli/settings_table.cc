#include "cli/settings_table.h"

#include <algorithm>

namespace sandlot {
namespace {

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
      {"workspaces.host_paths", &native.host_paths},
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

std::vector<Setting> DoorTable(Settings& settings) {
  FastGptOptions& fastgpt = settings.fastgpt;
  DifyOptions& dify = settings.dify;
  return {
      {"fastgpt.timeout_seconds", &fastgpt.timeout, 0.001, kDay},
      {"fastgpt.memory_mib", &fastgpt.memory.count, 32, kTiB},
      {"fastgpt.request_mib", &fastgpt.request.count, 1, 256},
      {"fastgpt.result_mib", &fastgpt.result.count, 1, 256},
      {"fastgpt.pool_size", &fastgpt.pool_size, 0, 10'000},
      {"fastgpt.queue_id_concurrency", &fastgpt.queue_id_concurrency, 0, 10'000},
      {"fastgpt.http_requests", &fastgpt.http.requests, 1, 1000},
      {"fastgpt.http_timeout_seconds", &fastgpt.http.timeout, 0.001, kDay},
      {"fastgpt.http_body_mib", &fastgpt.http.body.count, 1, 256},
      {"fastgpt.http_response_mib", &fastgpt.http.response.count, 1, kTiB},
      {"fastgpt.python_modules", &fastgpt.modules.python},
      {"fastgpt.javascript_modules", &fastgpt.modules.javascript},
      {"dify.timeout_seconds", &dify.timeout, 0.001, kDay},
      {"dify.memory_mib", &dify.memory.count, 32, kTiB},
      {"dify.request_mib", &dify.request.count, 1, 256},
      {"dify.result_mib", &dify.result.count, 1, 256},
      {"dify.workers", &dify.workers, 0, 1e6},
      {"dify.requests", &dify.requests, 0, 1e6},
      {"dify.preload", &dify.preload},
      {"lambda.timeout_seconds", &settings.lambda.timeout, 0.001, 900},
      {"lambda.memory_mib", &settings.lambda.memory.count, 32, 10240},
      {"lambda.unpacked_mib", &settings.lambda.unpacked.count, 0, kTiB},
      {"agent_proxy.app_url", &settings.agent_proxy.app_url},
      {"agent_proxy.secret", &settings.agent_proxy.secret},
      {"agent_proxy.project", &settings.agent_proxy.project},
      {"agent_proxy.timeout_seconds", &settings.agent_proxy.timeout, 0.001, 3600},
      {"agent_proxy.cache_seconds", &settings.agent_proxy.cache_time, 0, 3600},
      {"agent_proxy.keepalive_seconds", &settings.agent_proxy.keepalive_time, 0.05, 3600},
  };
}

std::vector<Setting> ClusterTable(Settings& settings) {
  KubernetesOptions& kubernetes = settings.kubernetes;
  StorageOptions& storage = settings.storage;
  return {
      {"backend", &settings.backend},
      {"backend_url", &settings.backend_url},
      {"backend_key", &settings.backend_key},
      {"aws.url", &settings.aws.url},
      {"aws.region", &settings.aws.region},
      {"aws.role", &settings.aws.role},
      {"aws.accept_open_network", &settings.aws.accept_open_network},
      {"aws.python_runtime", &settings.aws.python_runtime},
      {"aws.node_runtime", &settings.aws.node_runtime},
      {"aws.idle_seconds", &settings.aws.idle_time, 1, 365 * kDay},
      {"aws.start_seconds", &settings.aws.start_time, 1, 3600},
      {"aws.retry_seconds", &settings.aws.retry_time, 0, 3600},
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
      {"kubernetes.cpu_overcommit", &kubernetes.cpu_overcommit, 1, 1000},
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

}  // namespace

std::vector<Setting> AllSettings(Settings& settings) {
  RunLimits& limits = settings.limits;
  NetworkOptions& network = settings.network;
  PackageOptions& packages = settings.packages;
  std::vector<Setting> table{
      {"server.listen", &settings.listen},
      {"server.open_without_key", &settings.open_without_key},
      {"server.data_dir", &settings.storage.directory},
      {"server.log_level", &settings.log_level},
      {"server.shutdown_seconds", &settings.shutdown_time, 0, kDay},
      {"isolation", &settings.isolation},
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
      {"network.http_proxy", &network.http_proxy},
      {"network.https_proxy", &network.https_proxy},
      {"network.no_proxy", &network.no_proxy},
      {"network.leave_addresses_to_proxy", &network.leave_addresses_to_proxy},
      {"network.leave_unknown_names_to_proxy", &network.leave_unknown_names_to_proxy},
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
  std::ranges::copy(DoorTable(settings), std::back_inserter(table));
  std::ranges::copy(ProviderTable(settings.hosted), std::back_inserter(table));
  return table;
}

}  // namespace sandlot
