// Routes that take Signature V4, and Lambda's form of a refusal.
#pragma once

#include "http/router.h"
#include "project/storage.h"

namespace sandlot {

inline constexpr std::string_view kAwsAccount = "000000000000";

// A request whose signature and body have been checked.
struct SignedRequest {
  std::string ArnOf(std::string_view function) const;
  // Of the path, which may give it as an ARN.
  Result<std::string> FunctionName() const;

  HttpRequest http;
  Project project;
  std::string region;
};

// `type` is for the header that SDKs choose an exception by.
HttpResponse LambdaError(unsigned status, std::string_view type, std::string_view message);
HttpResponse LambdaRefusal(const Error& error);

struct SignedRoute {
  std::string method;
  std::string path;
  std::function<Handled(SignedRequest, Respond)> handle;
  MiB max_body{1};
  std::string_view service = "lambda";
  std::function<HttpResponse(const Error&)> refuse = LambdaRefusal;
};

class SignedDoor {
 public:
  // `api_key` is the secret of the access key id "default".
  SignedDoor(Router& router, const Storage& storage, std::string api_key)
      : router_(router), storage_(storage), api_key_(std::move(api_key)) {}

  void Add(SignedRoute route);

 private:
  Result<> Authorize(std::string_view service, HttpRequest& head) const;

  Router& router_;
  const Storage& storage_;
  std::string api_key_;
  std::uint64_t unproven_bytes_ = 0;  // Of bodies whose signature can only be checked at their end.
};

}  // namespace sandlot
