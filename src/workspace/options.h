// The operator's settings in the section `workspaces`; see docs/configuration.md.
#pragma once

#include <string>

#include "backend/workspace_backend.h"

namespace sandlot {

inline constexpr MiB kLeastWorkspaceMemory{32};
inline constexpr MiB kLeastWorkspaceDisk{16};
inline constexpr double kLeastWorkspaceCores = 0.05;
inline constexpr std::uint64_t kLeastWorkspaceProcesses = 8;
inline constexpr Seconds kLongestCommand{86400};

struct WorkspaceOptions {
  bool enabled = true;
  std::string network = "public";
  std::string backend;
  std::vector<std::string> backends;  // Others that may be asked for.
  std::string run_as;
  WorkspaceLimits limits{.memory{2048}, .cpu_cores = 2, .processes = 1024, .disk{10240}};
  WorkspaceLimits most{.memory{8192}, .cpu_cores = 8, .processes = 8192, .disk{51200}};
  MiB reserve{1024};
  Seconds idle_time{3600};
  Seconds archive_time{7 * 86400};
  MiB skill{256};
  Seconds timeout{600};
  Seconds startup_timeout{300};
  std::uint64_t output_kib = 256;
  MiB log{64};
  std::string pip_index;
  std::string npm_registry;
  std::string apt_mirror;
  std::string crash_at;
};

}  // namespace sandlot
