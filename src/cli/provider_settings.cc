#include "cli/settings_table.h"

namespace sandlot {

std::vector<Setting> ProviderTable(HostedOptions& options) {
  return {
      {"opensandbox.url", &options.opensandbox.url},
      {"devbox.url", &options.devbox.url},
  };
}

}  // namespace sandlot
