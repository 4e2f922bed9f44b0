// Requests to a provider. Its replies are bounded, and no message of an error has the key.
#pragma once

#include "backend/hosted/options.h"
#include "base/json.h"
#include "http/client.h"

namespace sandlot {

struct ProviderReply {
  bool ok() const { return status / 100 == 2; }
  bool may_pass() const { return status == 408 || status == 429 || status >= 500; }

  unsigned status = 0;
  std::string body;
  Json json;  // Null if the body is none.
  Seconds retry_after{};
};

// Paces the tries of something, within the operator's retry_seconds.
class Retries {
 public:
  explicit Retries(Seconds patience) : patience_(patience) {}

  // Sleeps, unless it is time to give up. The time counts from the first failure.
  bool Wait(Seconds asked = {});

 private:
  Seconds patience_;
  Seconds pause_{0.05};
  std::optional<Clock::time_point> start_;
};

// For one thread.
class ProviderApi {
 public:
  // `credential` is the header that has the key.
  ProviderApi(std::string name, const ProviderOptions& options,
              std::pair<std::string, std::string> credential);

  // A request's URL is a path, and its body by default JSON. Both fail only if there is no reply.
  Result<ProviderReply> SendOnce(ClientRequest request);
  Result<ProviderReply> Send(const ClientRequest& request);  // For what may be repeated.

  // The same, and any refusal is an error.
  Result<ProviderReply> Call(const ClientRequest& request);

  // Asks until `is_done`, for up to start_seconds.
  Result<> Await(std::string_view what, const std::function<Result<bool>()>& is_done) const;

  // Both are kUnavailable. `detail` is the provider's own text.
  std::unexpected<Error> Failure(std::string_view what, std::string_view detail = {}) const;
  std::unexpected<Error> Refusal(const ProviderReply& reply) const;

  const ProviderOptions& options() const { return options_; }
  const auto& credential() const { return credential_; }

 private:
  std::string name_;
  ProviderOptions options_;
  std::pair<std::string, std::string> credential_;
  HttpClient client_;
};

Json ParseProvidersJson(std::string text);  // Null if it is none.

// Whether it can be a header's name or value.
bool IsHeaderText(std::string_view text);

}  // namespace sandlot
