// AWS Signature Version 4, as a server checks it and a client makes it. No storage or clock is in
// here.
#pragma once

#include "base/wall_time.h"
#include "http/message.h"

namespace sandlot {

// What a request's header Authorization says. A fault is kForbidden.
struct SignatureClaim {
  static Result<SignatureClaim> Of(const HttpRequest& request);

  Result<> CheckScope(std::string_view wanted_service, WallTime now) const;
  std::string Compute(const HttpRequest& request, std::string_view secret,
                      std::string_view body_sha256) const;
  Result<> Verify(const HttpRequest& request, std::string_view secret,
                  std::string_view body_sha256) const;

  std::string key_id;
  std::string day;
  std::string region;
  std::string service;
  std::string signed_headers;
  std::string signature;
  std::string time;  // From the header X-Amz-Date.
};

// Adds the headers that sign it, and all that it has so far. `claim` gives the key's id, the region
// and the service.
void SignRequest(HttpRequest& request, SignatureClaim claim, std::string_view secret,
                 std::string_view body_sha256, WallTime now);

}  // namespace sandlot
