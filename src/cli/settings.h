// Everything that an operator can set: defaults, then one TOML file, then the environment.
// docs/configuration.md describes each setting.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "api/dify/dify_api.h"
#include "api/fastgpt/fastgpt_api.h"
#include "api/ide/options.h"
#include "api/lambda/lambda_api.h"
#include "api/preview/previews.h"
#include "backend/docker/docker.h"
#include "backend/hosted/options.h"
#include "backend/kubernetes/kubernetes.h"
#include "backend/lambda/options.h"
#include "backend/native/native_backend.h"
#include "packages/packages.h"
#include "run/admission.h"
#include "run/invocation.h"
#include "run/run_record.h"
#include "workspace/options.h"

namespace sandlot {

inline constexpr std::array kBackendNames{"native", "docker",      "kubernetes",
                                          "lambda", "opensandbox", "devbox"};

inline constexpr const char* kRootsDataDirectory = "/var/lib/sandlot";

struct NativeWorkspaceSettings {
  std::string disk = "image";
  std::uint64_t running = 1000;
  MiB total_memory;  // 0 for a share of the host's.
  std::vector<std::string> host_paths;
};

// What `--as` has read that is no setting of ours.
struct Platform {
  std::string name;  // "fastgpt", "dify", or empty.
  std::uint64_t port = 0;
  std::string key;
  bool is_open = false;  // Neither it nor we have been given a key.
  std::vector<std::string> requirements;
  std::vector<std::string> ignored;  // Its settings that are there and have no effect.
};

struct Settings {
  bool is_basic() const { return isolation == "basic"; }

  std::string file;  // The one that was read, if any.
  Platform platform;
  std::string isolation = "full";
  bool open_without_key = false;
  std::string listen = "127.0.0.1:7263";
  StorageOptions storage;
  std::string log_level = "info";
  Seconds shutdown_time{30};
  RunLimits limits;
  AdmissionLimits admission;  // A concurrency of 0 is worked out from the two below.
  MiB total_memory;           // 0 for a share of the host's.
  double overcommit = 10;
  std::string backend = "native";  // For whichever kind has none of its own.
  std::string runs_backend;
  std::string backend_url;  // These two are for a hosted one.
  std::string backend_key;
  HostedOptions hosted;
  AwsOptions aws;
  NativeOptions native;
  DockerOptions docker;
  KubernetesOptions kubernetes;
  HistoryOptions history;
  NetworkOptions network;
  ModulePolicy modules;
  FastGptOptions fastgpt;
  DifyOptions dify;
  LambdaOptions lambda;
  AgentProxyOptions agent_proxy;
  WorkspaceOptions workspaces;
  NativeWorkspaceSettings native_workspaces;
  PreviewOptions previews;
  ImageOptions image;
  PackageOptions packages;
  std::uint64_t first_host_id = 0x7000'0000;
};

// This user's own, for when none is named. Empty if it does not exist.
std::string FindSettingsFile();

// `environment` has NAME=VALUE entries; the others may be empty. A platform's own settings come
// before all of ours.
Result<Settings> LoadSettings(const std::string& file, const std::vector<std::string>& environment,
                              const std::string& platform = "");

// For both kinds. One that serves only one kind leaves the other to native.
void UseBackend(Settings& settings, const std::string& name);

inline LayerPlan PlanOf(const Settings& settings) {
  return {settings.image, settings.packages, settings.network,
          static_cast<std::uint32_t>(settings.first_host_id)};
}

}  // namespace sandlot
