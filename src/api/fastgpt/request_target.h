// The URL that code gives to `httpRequest`.
#pragma once

#include "egress/policy.h"

namespace sandlot {

struct RequestTarget {
  // The errors are FastGPT's own.
  static Result<RequestTarget> Parse(std::string_view url);

  bool is_secure = false;
  Endpoint endpoint;
  std::string url;  // Put together again, so that a proxy is told the host that we have judged.
};

}  // namespace sandlot
