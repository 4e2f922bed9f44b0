// The operator's settings in the section `agent_proxy`; see docs/fastgpt-editor.md.
#pragma once

#include <string>

#include "base/units.h"

namespace sandlot {

struct AgentProxyOptions {
  std::string app_url;  // Without one, the proxy is off.
  std::string secret;
  std::string project = "default";
  Seconds timeout{10};
  Seconds cache_time{30};
  Seconds keepalive_time{120};
};

}  // namespace sandlot
