// Makes the requests of FastGPT's `httpRequest`, so that its code needs no other way to the network
// and cannot get round the limits. Each takes one connection to the proxy's port:
//
// - from the guest, a line of JSON, {url, method, headers, timeout_ms, size}, and a body of that
//   size;
// - to the guest, the body as it comes, a line break, and {status, statusText, headers} or {error}.
#pragma once

#include "base/json.h"
#include "egress/dialer.h"

namespace sandlot {

struct HttpHelperLimits {
  std::uint64_t requests = 30;  // In one run.
  Seconds timeout{60};
  MiB body{5};
  MiB response{10};
};

class HttpHelper {
 public:
  HttpHelper(Dialer& dialer, const HttpHelperLimits& limits);

  // Takes the connections of one run.
  std::function<void(UniqueFd)> ForOneRun();

 private:
  void Serve(const UniqueFd& guest) const;
  Result<Json> Perform(int guest) const;

  Dialer& dialer_;
  HttpHelperLimits limits_;
  std::string authorities_;  // Empty for the system's.
  Workers workers_;          // Last, since its work uses the rest.
};

}  // namespace sandlot
