// The operator's settings for the providers of workspaces; see docs/hosted-workspaces.md.
#pragma once

#include <string>

#include "base/units.h"

namespace sandlot {

struct ProviderOptions {
  std::string url;  // These two are by default backend_url and SANDLOT_BACKEND_KEY.
  std::string key;
  std::string key_secret;  // PROJECT/NAME in the vault.
  std::string image;
  std::string accept_unenforced_network;  // Empty, "public" or "any".
  Seconds retry_time{10};
  Seconds start_time{300};

  // OpenSandbox's.
  Seconds lease{600};
  std::string volume_manager_url;
  std::string volume_manager_key;

  std::string gateway_url;  // Devbox's.
};

struct HostedOptions {
  // Null if that back end is no provider.
  ProviderOptions* Find(std::string_view name) { return In(*this, name); }
  const ProviderOptions* Find(std::string_view name) const { return In(*this, name); }

  ProviderOptions opensandbox{.image = "opensandbox/code-interpreter:latest"};
  ProviderOptions devbox;

 private:
  template <class Self>
  static auto In(Self& self, std::string_view name) -> decltype(&self.devbox) {
    if (name == "opensandbox") return &self.opensandbox;
    return name == "devbox" ? &self.devbox : nullptr;
  }
};

}  // namespace sandlot
