#include "backend/hosted/provider_api.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kLargestProviderReply{4};
constexpr std::size_t kDeepestProviderReply = 32;
constexpr std::size_t kShownCharacters = 300;
constexpr Seconds kUsualRequestTime{60};
constexpr Seconds kLongestPause{2};

}  // namespace

bool Retries::Wait(Seconds asked) {
  if (!start_) start_ = Clock::now();
  const Seconds wait = std::max(pause_, asked);
  if (Clock::now() - *start_ + wait > patience_) return false;
  std::this_thread::sleep_for(wait);
  pause_ = std::min(pause_ * 2, kLongestPause);
  return true;
}

ProviderApi::ProviderApi(std::string name, const ProviderOptions& options,
                         std::pair<std::string, std::string> credential)
    : name_(std::move(name)), options_(options), credential_(std::move(credential)) {}

Result<ProviderReply> ProviderApi::SendOnce(ClientRequest request) {
  request.url.insert(0, options_.url);
  if (!options_.key.empty()) request.headers.push_back(credential_);
  if (!request.body.empty() && FindHeader(request.headers, "content-type").empty())
    request.headers.emplace_back("Content-Type", "application/json");
  if (request.timeout == Seconds()) request.timeout = kUsualRequestTime;
  std::string body;
  request.streams_any_status = true;
  request.on_body = [&body](std::string_view bytes) -> Result<> {
    body += bytes;
    if (body.size() <= kLargestProviderReply.bytes()) return {};
    return Fail(fmt::format("its reply has over {} MiB", kLargestProviderReply.count));
  };
  const Result<ClientReply> reply = client_.Fetch(request);
  if (!reply) return Failure("gives no answer", reply.error().message);
  const Seconds asked(ParseNumber<int>(FindHeader(reply->headers, "retry-after")).value_or(0));
  return ProviderReply{reply->status, body, ParseProvidersJson(body), asked};
}

Result<ProviderReply> ProviderApi::Send(const ClientRequest& request) {
  for (Retries retries(options_.retry_time);;) {
    Result<ProviderReply> reply = SendOnce(request);
    if ((reply && !reply->may_pass()) || !retries.Wait(reply ? reply->retry_after : Seconds()))
      return reply;
  }
}

Result<ProviderReply> ProviderApi::Call(const ClientRequest& request) {
  ProviderReply reply = TRY(Send(request));
  if (!reply.ok()) return Refusal(reply);
  return reply;
}

Result<> ProviderApi::Await(std::string_view what,
                            const std::function<Result<bool>()>& is_done) const {
  for (Retries looks(options_.start_time); !TRY(is_done());) {
    if (!looks.Wait()) {
      return Failure(fmt::format("has not {} within {:g} s (start_seconds)", what,
                                 options_.start_time.count()));
    }
  }
  return {};
}

std::unexpected<Error> ProviderApi::Failure(std::string_view what, std::string_view detail) const {
  std::string shown = ToUtf8(Trim(detail));
  if (!options_.key.empty()) shown = ReplaceAll(shown, options_.key, "[key]");
  return Unavailable(fmt::format("{} {}{}{}", name_, what, shown.empty() ? "" : ": ",
                                 Abbreviate(shown, kShownCharacters)));
}

std::unexpected<Error> ProviderApi::Refusal(const ProviderReply& reply) const {
  const std::string message = reply.json["message"].String();
  return Failure(reply.status == 401 ? "refuses Sandlot's key"
                                     : fmt::format("answers with status {}", reply.status),
                 message.empty() ? reply.body : message);
}

Json ParseProvidersJson(std::string text) {
  return Json::Parse(std::move(text), kDeepestProviderReply).value_or(Json());
}

bool IsHeaderText(std::string_view text) { return IsPlainName(text, "-_.~+/=: ", 4096); }

}  // namespace sandlot
