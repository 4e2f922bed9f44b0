// Runs and workspaces in a Kubernetes cluster; see docs/kubernetes.md.
#pragma once

#include <memory>

#include "backend/container/engine.h"
#include "backend/run_backend.h"
#include "base/json.h"

namespace sandlot {

// The settings in the section `kubernetes`.
struct KubernetesOptions {
  // The members of a pod's spec that these settings give.
  Result<Json> Placement() const;

  std::string config;
  std::string context;
  std::string name_space;
  std::string image;
  std::string runtime_class;
  std::string storage_class;
  Names node_selector;
  Names tolerations;
  Names pull_secrets;
  double overcommit = 10;
  double cpu_overcommit = 50;
  Seconds schedule_time{30};
  Seconds start_time{120};
};

// `image` is the path of the one being served.
std::unique_ptr<RunEngine> KubernetesForRuns(const KubernetesOptions& options,
                                             const Ownership& ownership, const std::string& image,
                                             const RunLimits& limits);
std::unique_ptr<WorkspaceEngine> KubernetesForWorkspaces(const KubernetesOptions& options,
                                                         const Ownership& ownership,
                                                         const std::string& image);

}  // namespace sandlot
