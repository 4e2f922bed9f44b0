#include "api/native/routes.h"

#include "api/native/run_json.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

Result<> CheckBearer(const HttpRequest& request, std::string_view api_key) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = request.Header("authorization");
  if (AsciiLower(header.substr(0, kScheme.size())) != kScheme) {
    return Fail("send the API key in the header \"Authorization: Bearer KEY\"",
                ErrorKind::kUnauthorized);
  }
  if (!SecretsMatch(Trim(header.substr(kScheme.size())), api_key)) {
    return Fail("the API key is wrong", ErrorKind::kUnauthorized);
  }
  return {};
}

std::unique_ptr<Operation> Health(const HttpRequest& /*request*/, Respond respond) {
  respond({.body = R"({"status":"ok"})"});
  return nullptr;
}

std::unique_ptr<Operation> PostRun(RunService& runs, HttpRequest http, Respond respond) {
  Result<RunRequest> request = ParseRunRequest(std::move(http.body), runs.limits().nesting_depth);
  if (!request) {
    respond(ErrorResponse(request.error()));
    return nullptr;
  }
  return runs.Submit(*std::move(request), [respond = std::move(respond)](
                                              const Result<RunReport>& report) mutable {
    respond(report ? HttpResponse{.body = WriteRunReport(*report)} : ErrorResponse(report.error()));
  });
}

}  // namespace

void AddNativeRoutes(Router& router, RunService& runs, const std::string& api_key) {
  const auto bearer = [api_key](const HttpRequest& request) {
    return CheckBearer(request, api_key);
  };
  router.Add({.method = "GET", .path = "/health", .handle = Health});
  router.Add({.method = "POST",
              .path = "/v1/runs",
              .authorize = bearer,
              .handle = std::bind_front(PostRun, std::ref(runs))});
}

}  // namespace sandlot
