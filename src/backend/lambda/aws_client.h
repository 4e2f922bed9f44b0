// Signed calls to Lambda and IAM. Any thread may call; calls block.
#pragma once

#include "backend/lambda/lambda_backend.h"
#include "http/client_pool.h"

namespace sandlot {

inline constexpr std::string_view kFunctions = "/2015-03-31/functions";
inline constexpr MiB kLargestInvocation{6};  // Each way.

struct AwsEndpoint {
  std::string url;
  std::string region;  // To sign for.
};

// AWS's own, for the service "lambda" or "iam".
AwsEndpoint UsualEndpoint(std::string_view service, const std::string& region);

struct AwsCall {
  std::string_view service = "lambda";
  std::string method = "POST";
  std::string path;
  std::string body;
  Seconds timeout{120};
};

struct AwsReply {
  bool is_success() const { return status / 100 == 2; }
  bool is_throttled() const { return status == 429 || type == "Throttling"; }

  unsigned status = 0;    // 0 if none came,
  bool was_sent = false;  // and then whether any of the body may have arrived.
  std::string body;
  bool is_function_error = false;
  std::string type;  // These two are of a failure, and hold no credential.
  std::string message;
  Seconds retry_after{};
};

// Pauses that grow, up to a deadline, for a caller who may leave.
class Backoff {
 public:
  Backoff(int watched, Seconds patience) : watched_(watched), patience_(patience) {}

  bool Wait(Seconds at_least = {});  // False if it is time to give up.

 private:
  int watched_;
  Seconds patience_;
  Clock::time_point start_ = Clock::now();
  Seconds pause_{0.05};
};

// On whose behalf calls are made.
struct AwsCaller {
  Error ErrorOf(std::string_view step, const AwsReply& reply) const;

  Cloud cloud;
  bool is_on_own_cloud = false;
  int watched = -1;  // A socket whose hanging up ends them.
};

class AwsClient {
 public:
  explicit AwsClient(const LambdaPlan& plan)
      : plan_(plan), clients_({.authorities = plan.authorities}) {}

  AwsReply SendOnce(const AwsCaller& caller, const AwsCall& call);

  // For what may be done twice.
  AwsReply Send(const AwsCaller& caller, const AwsCall& call);

 private:
  const LambdaPlan& plan_;
  HttpClientPool clients_;
};

}  // namespace sandlot
