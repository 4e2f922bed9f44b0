// Runs and workspaces on a Docker engine; see docs/docker.md.
#pragma once

#include <memory>

#include "backend/container/engine.h"
#include "backend/run_backend.h"

namespace sandlot {

struct DockerOptions {
  std::string host;
  std::string runtime;
};

// `image` is the path of the one being served.
std::unique_ptr<RunEngine> DockerForRuns(const DockerOptions& options, const Ownership& ownership,
                                         const std::string& image, const RunLimits& limits);
std::unique_ptr<WorkspaceEngine> DockerForWorkspaces(const DockerOptions& options,
                                                     const Ownership& ownership,
                                                     const std::string& image);

}  // namespace sandlot
