// Each setting's name, place and range.
#pragma once

#include <variant>

#include "cli/settings.h"

namespace sandlot {

struct Setting {
  std::string_view name;
  std::variant<std::string*, bool*, std::uint64_t*, double*, Seconds*, std::vector<std::string>*>
      target;
  double least = 0;
  double most = 0;
};

// They point into `settings`.
std::vector<Setting> AllSettings(Settings& settings);
std::vector<Setting> ProviderTable(HostedOptions& options);

}  // namespace sandlot
