#include "api/ide/app_client.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "workspace/records.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kThreadsOfLane = 16;
constexpr long kPlacesOfLane = 128;
constexpr std::size_t kLargestAppReply = 64 << 10;
constexpr std::size_t kDeepestAppReply = 16;
constexpr MiB kUsualMessageLimit{64};
constexpr MiB kHighestMessageLimit{1024};

// It blocks.
Result<ClientReply> FetchFromApp(ClientRequest request, Clock::time_point posted) {
  request.timeout -= Clock::now() - posted;
  if (request.timeout < Milliseconds(1)) return Unavailable("too many requests were before it");
  std::string body;
  request.streams_any_status = true;
  request.on_body = [&body](std::string_view bytes) -> Result<> {
    body += bytes;
    return body.size() <= kLargestAppReply ? Result<>() : Unavailable("its answer is too large");
  };
  ClientReply reply = TRY(HttpClient().Fetch(request));
  reply.body = std::move(body);
  return reply;
}

// What FastGPT wrote is not passed on: it is not meant for a browser.
Result<Grant> GrantIn(const Result<ClientReply>& reply) {
  if (!reply) {
    return Fail("cannot ask FastGPT (agent_proxy.app_url): " + reply.error().message,
                ErrorKind::kForbidden);
  }
  const Json answer = Json::Parse(reply->body, kDeepestAppReply).value_or(Json());
  if (reply->status / 100 != 2 || answer["code"].text() != "200") {
    return Fail(fmt::format("FastGPT did not accept it (status {})", reply->status),
                ErrorKind::kForbidden);
  }
  const Json data = answer["data"];
  const auto limit = ParseNumber<std::uint64_t>(data["ws_limits"]["max_message_bytes"].text());
  return Grant{.workspace = TRY(WorkspaceIdIn(data["sandbox_url"].String())),
               .largest_message = std::min(limit.value_or(kUsualMessageLimit.bytes()),
                                           kHighestMessageLimit.bytes())};
}

}  // namespace

Result<std::string> WorkspaceIdIn(std::string_view sandbox_url) {
  const std::vector<std::string_view> parts = Split(sandbox_url, '/');
  const std::size_t count = parts.size();
  std::string_view digits;
  if (count >= 6 && parts[count - 4] == "sandboxes" && parts[count - 2] == "proxy" &&
      parts[count - 3].starts_with(kWorkspaceIdPrefix)) {
    digits = parts[count - 3].substr(kWorkspaceIdPrefix.size());
  } else if (count >= 2) {
    const auto words = Split(parts[1].substr(0, parts[1].find('.')), '-');
    if (words.size() == 3 && words[0] == "devbox") digits = words[1];
  }
  if (digits.empty() || digits.find_first_not_of("0123456789abcdef") != digits.npos) {
    return Fail("FastGPT names a sandbox that is not a workspace; its provider must be this daemon",
                ErrorKind::kWorkspaceFailed);
  }
  return fmt::format("{}{}", kWorkspaceIdPrefix, digits);
}

AppClient::Lane::Lane(EventLoop& loop) : workers(loop, kThreadsOfLane) {}

AppClient::AppClient(EventLoop& loop, AgentProxyOptions options)
    : options_(std::move(options)),
      stopping_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)),
      tickets_(loop),
      sessions_(loop),
      keepalives_(loop) {
  while (options_.app_url.ends_with('/')) options_.app_url.pop_back();
}

AppClient::~AppClient() { ::shutdown(stopping_.get(), SHUT_RDWR); }

auto AppClient::Ask(Lane& lane, ClientRequest request,
                    std::function<void(const Result<ClientReply>&)> done) -> Started {
  if (lane.places.use_count() > kPlacesOfLane) {
    return Fail(fmt::format("{} requests already wait for FastGPT", kPlacesOfLane),
                ErrorKind::kBusy);
  }
  request.url = fmt::format("{}/api/core/ai/sandbox/{}", options_.app_url, request.url);
  request.headers.emplace_back("X-Proxy-Token", options_.secret);
  request.timeout = options_.timeout;
  request.watched = stopping_.get();
  return lane.workers.Run(
      [request = std::move(request), posted = Clock::now(), place = lane.places] {
        return FetchFromApp(request, posted);
      },
      [done = std::move(done)](const Result<ClientReply>& reply) {
        if (!reply) Log(LogLevel::kWarning, "fastgpt_silent").With("cause", reply.error().message);
        done(reply);
      });
}

auto AppClient::Verify(Lane& lane, ClientRequest request, Verified done) -> Started {
  return Ask(lane, std::move(request),
             [done = std::move(done)](const Result<ClientReply>& reply) { done(GrantIn(reply)); });
}

auto AppClient::VerifyTicket(std::string_view ticket, Verified done) -> Started {
  return Verify(tickets_, {.url = "verifyTicket?ticket=" + PercentEncode(ticket)}, std::move(done));
}

auto AppClient::VerifySession(const std::string& session, Verified done) -> Started {
  return Verify(sessions_,
                {.url = "verifyTicket", .headers = {{"X-Sandbox-Preview-Session", session}}},
                std::move(done));
}

auto AppClient::KeepAlive(const Json& holder, std::function<void(const Result<>&)> done)
    -> Started {
  return Ask(
      keepalives_,
      {.method = "POST",
       .url = "keepalive",
       .headers = {{"Content-Type", "application/json"}},
       .body = std::string(holder.text())},
      [done = std::move(done)](const Result<ClientReply>& reply) {
        if (!reply) return done(std::unexpected(reply.error()));
        if (reply->status / 100 == 2) return done({});
        done(Fail(fmt::format("status {}", reply->status),
                  reply->status / 100 == 4 ? ErrorKind::kForbidden : ErrorKind::kUnavailable));
      });
}

}  // namespace sandlot::ide
