// Workspaces in the sandboxes of another service. An adapter only makes and removes those, and
// starts our agent there; all else goes over that agent's channel, as on any back end.
#pragma once

#include <memory>

#include "backend/container/engine.h"
#include "backend/hosted/options.h"
#include "backend/workspace_backend.h"

namespace sandlot {

struct Provider {
  std::unique_ptr<WorkspaceEngine> engine;
  WorkspaceCapabilities capabilities;
};

Provider OpenSandboxProvider(const ProviderOptions& options, const Ownership& ownership);
Provider DevboxProvider(const ProviderOptions& options, const Ownership& ownership);

// An image's id is this and then the provider's reference. No name that a caller gives has a slash.
inline constexpr std::string_view kProvidersImage = "provider/";

// ImageFinder::path for a provider whose image is `reference`.
Result<std::string> FindProvidersImage(const std::string& reference, const std::string& name);

}  // namespace sandlot
