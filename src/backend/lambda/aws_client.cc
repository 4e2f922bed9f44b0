#include "backend/lambda/aws_client.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/crypto.h"
#include "base/descriptors.h"
#include "base/text.h"
#include "project/signature.h"

namespace sandlot {
namespace {

constexpr Seconds kLongestPause{2};
constexpr MiB kLargestReply{kLargestInvocation.count + 1};

ClientRequest SignedCall(const AwsEndpoint& endpoint, const Cloud& cloud, const AwsCall& call) {
  const std::string url = endpoint.url + call.path;
  const std::string place = url.substr(url.find("://") + 3);
  HttpRequest head;
  head.method = call.method;
  head.target = place.substr(place.find('/'));
  head.headers = {{"host", place.substr(0, place.find('/'))}};
  if (!call.body.empty()) {
    head.headers.emplace_back("content-length", std::to_string(call.body.size()));
    head.headers.emplace_back("content-type", call.service == "iam"
                                                  ? "application/x-www-form-urlencoded"
                                                  : "application/json");
  }
  if (!cloud.session_token.empty())
    head.headers.emplace_back("x-amz-security-token", cloud.session_token);
  SignRequest(
      head,
      {.key_id = cloud.key_id, .region = endpoint.region, .service = std::string(call.service)},
      cloud.secret, Sha256Hex(call.body), Now());
  // These only keep libcurl from adding its own.
  for (const char* name : {"Expect", "Transfer-Encoding"}) head.headers.emplace_back(name, "");
  return {.method = call.method, .url = url, .headers = head.headers, .timeout = call.timeout};
}

// AWS quotes the request when its signature does not match.
std::string WithoutCredentials(std::string text, const Cloud& cloud) {
  for (const std::string& credential : {cloud.session_token, cloud.secret, cloud.key_id}) {
    if (!credential.empty()) text = ReplaceAll(text, credential, "***");
  }
  return Abbreviate(ToUtf8(text), 500);
}

void ReadRefusal(const HttpHeaders& headers, const Cloud& cloud, AwsReply& reply) {
  const std::string_view header = FindHeader(headers, "x-amzn-errortype");
  reply.type = header.substr(0, header.find(':'));
  if (const Result<Json> json = Json::Parse(reply.body, 8)) {
    reply.message = (*json)["message"].String() + (*json)["Message"].String();
  } else if (pugi::xml_document xml; xml.load_buffer(reply.body.data(), reply.body.size())) {
    reply.type = xml.document_element().child("Error").child_value("Code");
    reply.message = xml.document_element().child("Error").child_value("Message");
  }
  reply.type = WithoutCredentials(reply.type, cloud);
  reply.message = WithoutCredentials(reply.message, cloud);
  reply.retry_after =
      Seconds(ParseNumber<unsigned>(FindHeader(headers, "retry-after")).value_or(0));
}

}  // namespace

AwsEndpoint UsualEndpoint(std::string_view service, const std::string& region) {
  const bool is_china = region.starts_with("cn-");
  const bool is_sovereign = region.starts_with("eusc-");
  const char* domain = is_china       ? "amazonaws.com.cn"
                       : is_sovereign ? "amazonaws.eu"
                                      : "amazonaws.com";
  const auto regional = [&](const std::string& name) {
    return AwsEndpoint{fmt::format("https://{}.{}.{}", service, name, domain), name};
  };
  if (service != "iam" || is_sovereign) return regional(region);
  if (is_china) return regional("cn-north-1");
  if (region.starts_with("us-gov-")) return {"https://iam.us-gov.amazonaws.com", "us-gov-west-1"};
  return {"https://iam.amazonaws.com", "us-east-1"};
}

bool Backoff::Wait(Seconds at_least) {
  // By chance, so that those who were throttled together do not come back together.
  const double share = 0.5 + (std::stoi(RandomHex(1), nullptr, 16) / 512.0);
  const Seconds pause = std::max(pause_ * share, at_least);
  pause_ = std::min(pause_ * 2, kLongestPause);
  if (Clock::now() - start_ + pause > patience_) return false;
  pollfd leaving{.fd = watched_};
  return ::poll(&leaving, 1, static_cast<int>(Milliseconds(pause).count())) <= 0;
}

Error AwsCaller::ErrorOf(std::string_view step, const AwsReply& reply) const {
  Error error{.message = fmt::format("cannot {}: {}", step, reply.message),
              .kind = reply.is_throttled() ? ErrorKind::kBusy : ErrorKind::kUnavailable};
  if (reply.status == 0) return error;
  error.message = fmt::format("cannot {}: AWS answered {} {}: {}", step, reply.status, reply.type,
                              reply.message);
  // Only then is it for the project to mend.
  if (is_on_own_cloud && reply.status == 403) error.kind = ErrorKind::kForbidden;
  if (is_on_own_cloud && reply.status == 400 && !reply.is_throttled())
    error.kind = ErrorKind::kInvalidRequest;
  return error;
}

AwsReply AwsClient::SendOnce(const AwsCaller& caller, const AwsCall& call) {
  const Cloud& cloud = caller.cloud;
  const std::string& url = call.service == "iam" ? plan_.iam_url : plan_.lambda_url;
  ClientRequest request = SignedCall(
      url.empty() ? UsualEndpoint(call.service, cloud.region) : AwsEndpoint{url, cloud.region},
      cloud, call);
  // libcurl sends a request again by itself if a reused connection closes without a reply, which
  // would run the code twice. It cannot read a file again, whose offset also tells if it was sent.
  const Result<UniqueFd> body = FileInMemory(call.body, "a request");
  if (!body) return {.message = body.error().message};
  if (!call.body.empty()) request.file = body->get();
  AwsReply reply;
  request.watched = caller.watched;
  request.streams_any_status = true;
  request.on_body = [&reply](std::string_view bytes) -> Result<> {
    reply.body += bytes;
    if (reply.body.size() <= kLargestReply.bytes()) return {};
    return Fail("the reply is larger than Lambda's can be");
  };
  const Result<ClientReply> fetched = clients_.Fetch(request);
  if (!fetched) {
    const std::string& cause = fetched.error().message;
    return {.was_sent = ::lseek(body->get(), 0, SEEK_CUR) != 0,
            .message = cause.contains("rewind") ? "the connection closed without a reply" : cause};
  }
  reply.status = fetched->status;
  reply.is_function_error = !FindHeader(fetched->headers, "x-amz-function-error").empty();
  if (!reply.is_success()) ReadRefusal(fetched->headers, cloud, reply);
  return reply;
}

AwsReply AwsClient::Send(const AwsCaller& caller, const AwsCall& call) {
  for (Backoff backoff(caller.watched, plan_.options.retry_time);;) {
    AwsReply reply = SendOnce(caller, call);
    const bool may_pass = reply.status == 0 || reply.status >= 500 || reply.is_throttled();
    if (!may_pass || !backoff.Wait(reply.retry_after)) return reply;
  }
}

}  // namespace sandlot
