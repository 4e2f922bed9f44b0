#include "backend/lambda/lambda_backend.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kVaultPrefix = "vault:";

std::string Either(const std::string& first, const std::string& second) {
  return first.empty() ? second : first;
}

std::string ChosenUrl(const std::string& setting, const char* variable) {
  std::string url = Either(setting, Either(Environment(variable), Environment("AWS_ENDPOINT_URL")));
  while (url.ends_with('/')) url.pop_back();
  return url.empty() || url.contains("://") ? url : "https://" + url;
}

}  // namespace

Result<> LambdaPlan::ReadEnvironment() {
  if (const std::string url = AsciiLower(options.url);
      !url.empty() && !url.starts_with("http://") && !url.starts_with("https://"))
    return Fail("backend_url and aws.url must start with http:// or https://");
  lambda_url = ChosenUrl(options.url, "AWS_ENDPOINT_URL_LAMBDA");
  iam_url = ChosenUrl(options.url, "AWS_ENDPOINT_URL_IAM");
  // A daemon that never calls AWS must start without it.
  authorities = ReadFile(Environment("AWS_CA_BUNDLE")).value_or("");
  return {};
}

Result<> LambdaPlan::ChooseSharedAccount(const std::string& key) {
  if (key.starts_with(kVaultPrefix)) {
    shared_project = key.substr(kVaultPrefix.size());
    return shared_project.empty() ? Fail("backend_key lacks a project after vault:") : Result<>();
  }
  Cloud cloud{.region = Either(Either(options.region, Environment("AWS_REGION")),
                               Either(Environment("AWS_DEFAULT_REGION"), "us-east-1")),
              .role = options.role};
  if (key.empty()) {
    cloud.key_id = Environment("AWS_ACCESS_KEY_ID");
    cloud.secret = Environment("AWS_SECRET_ACCESS_KEY");
    cloud.session_token = Environment("AWS_SESSION_TOKEN");
  } else if (const std::size_t colon = key.find(':'); colon != key.npos) {
    cloud.key_id = key.substr(0, colon);
    cloud.secret = key.substr(colon + 1);
  } else if (!lambda_url.empty()) {
    cloud.key_id = kDefaultProject;  // As another Sandlot takes its API key.
    cloud.secret = key;
  }
  if (!IsPlainName(cloud.key_id, "-_", 128) || cloud.secret.empty()) {
    return Fail(
        "the back end lambda needs SANDLOT_BACKEND_KEY, as KEY_ID:SECRET or vault:PROJECT, or else "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (!IsAwsRegion(cloud.region)) return Fail("aws.region must be a name such as eu-west-1");
  shared = std::move(cloud);
  return {};
}

}  // namespace sandlot
