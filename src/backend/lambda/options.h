// The settings in the section `aws`; see docs/hosted-runs.md.
#pragma once

#include <string>

#include "base/units.h"

namespace sandlot {

struct AwsOptions {
  std::string url;
  std::string region;  // These two are for the operator's account.
  std::string role;
  bool accept_open_network = false;
  std::string python_runtime = "python3.13";
  std::string node_runtime = "nodejs24.x";
  Seconds idle_time{3600};
  Seconds start_time{300};
  Seconds retry_time{20};
};

}  // namespace sandlot
