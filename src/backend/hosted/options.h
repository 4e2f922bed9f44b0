// The operator's settings for the providers of workspaces; see docs/hosted-workspaces.md.
#pragma once

#include <string>

namespace sandlot {

struct ProviderOptions {
  std::string url;  // These two are by default backend_url and SANDLOT_BACKEND_KEY.
  std::string key;
};

struct HostedOptions {
  ProviderOptions opensandbox;
  ProviderOptions devbox;
};

}  // namespace sandlot
