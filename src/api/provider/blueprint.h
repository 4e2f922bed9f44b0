// What another provider's request to create a sandbox comes to, as a workspace's own settings.
#pragma once

#include "base/json_writer.h"
#include "workspace/sequence.h"
#include "workspace/settings.h"

namespace sandlot {

struct Blueprint {
  // Looks for an imported image that is named like the last part of `reference`, with its tag or
  // without. If there is none, the default is used. This must outlive the sequence.
  void ChooseImage(const WorkspaceContext& context, Sequence& sequence,
                   const std::string& reference);

  // Leaves the object open.
  JsonWriter BeginSettings(const WorkspaceOptions& options) const;

  std::string image;
  std::optional<double> cpu_cores;
  MiB memory;  // These two may be 0.
  MiB disk;
  EnvironmentVariables environment;
  std::vector<std::string> entrypoint;
};

}  // namespace sandlot
