// Everything that an operator can set: defaults, then one TOML file, then the environment.
// docs/configuration.md describes each setting.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "api/preview/previews.h"
#include "backend/docker/docker.h"
#include "backend/kubernetes/kubernetes.h"
#include "backend/native/native_backend.h"
#include "packages/packages.h"
#include "run/admission.h"
#include "run/invocation.h"
#include "run/run_record.h"
#include "workspace/options.h"

namespace sandlot {

inline constexpr std::array kBackendNames{"native", "docker", "kubernetes"};

struct NativeWorkspaceSettings {
  std::string disk = "image";
  std::uint64_t running = 1000;
  MiB total_memory;  // 0 for a share of the host's.
};

struct Settings {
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
  NativeOptions native;
  DockerOptions docker;
  KubernetesOptions kubernetes;
  HistoryOptions history;
  NetworkOptions network;
  ModulePolicy modules;
  WorkspaceOptions workspaces;
  NativeWorkspaceSettings native_workspaces;
  PreviewOptions previews;
  ImageOptions image;
  PackageOptions packages;
  std::uint64_t first_host_id = 0x7000'0000;
};

// `file` may be empty. `environment` has NAME=VALUE entries.
Result<Settings> LoadSettings(const std::string& file, const std::vector<std::string>& environment);

inline LayerPlan PlanOf(const Settings& settings) {
  return {settings.image, settings.packages, settings.network,
          static_cast<std::uint32_t>(settings.first_host_id)};
}

// Such as "limits.memory_mib".
std::vector<std::string> SettingNames();

}  // namespace sandlot
