#include "backend/kubernetes/kube_api.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/process.h"
#include "base/text.h"
#include "channel/container.h"
#include "http/websocket.h"

namespace sandlot {
namespace {

constexpr Seconds kApiPatience{30};
constexpr Seconds kReconnectPatience{5};
constexpr Seconds kLongestWatch{5};
constexpr Milliseconds kFirstPause{50};
constexpr std::size_t kDeepestObject = 64;
constexpr std::size_t kKeptErrorBytes = 500;

// The first byte of each message of an exec.
enum ExecStream : std::uint8_t { kStdin, kStdout, kStderr, kStatus };

Json ParseObject(std::string text) {
  return Json::Parse(std::move(text), kDeepestObject).value_or(Json());
}

Error RefusalOf(const ClientReply& reply) {
  const Json status = ParseObject(reply.body);
  const std::string message = status["message"].String();
  using enum ErrorKind;
  const ErrorKind kind = reply.status == 404                            ? kNotFound
                         : status["reason"].String() == "AlreadyExists" ? kConflict
                                                                        : kUnavailable;
  return {fmt::format("Kubernetes says: {}",
                      message.empty()
                          ? fmt::format("{} {:.200}", reply.status, ToUtf8(Trim(reply.body)))
                          : message),
          kind};
}

bool HasLostItsNode(const Json& pod) {
  return pod.is(Json::Kind::kNull) || ConditionOf(pod, "Ready")["status"].String() != "True";
}

}  // namespace

Json FirstElement(const Json& array) { return array.Items().Next().value_or(JsonItem()).value; }

Json ConditionOf(const Json& pod, std::string_view type) {
  for (auto items = pod["status"]["conditions"].Items(); const auto item = items.Next();) {
    if (item->value["type"].String() == type) return item->value;
  }
  return {};
}

std::string KubeApi::UrlOf(const std::string& path) const {
  return fmt::format("{}/{}/namespaces/{}/{}", access_.url,
                     path.starts_with("networkpolicies") ? "apis/networking.k8s.io/v1" : "api/v1",
                     access_.name_space, path);
}

Result<ClientReply> KubeApi::Send(ClientRequest request, HttpClient* to_upgrade) {
  const auto deadline = Clock::now() + kApiPatience;
  const HttpHeaders given = request.headers;
  std::string refused;
  for (Seconds pause = kFirstPause;; pause *= 2) {
    const std::string token = TRY(access_.Token(refused));
    request.headers = given;
    if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);
    Result<ClientReply> reply =
        to_upgrade != nullptr ? to_upgrade->Upgrade(request, "websocket") : client_.Fetch(request);
    if (!reply)
      return Unavailable(fmt::format("Kubernetes at {}: {}", access_.url, reply.error().message));
    if (reply->status < 300) return reply;
    const Error refusal = RefusalOf(*reply);
    if (reply->status == 401 && !token.empty() && std::exchange(refused, token).empty()) continue;
    const Seconds asked(ParseNumber<int>(FindHeader(reply->headers, "retry-after")).value_or(0));
    const Seconds wait = std::max(pause, asked);
    const bool may_pass = reply->status == 429 || asked > Seconds() ||
                          (reply->status == 409 && refusal.kind != ErrorKind::kConflict);
    if (!may_pass || Clock::now() + wait > deadline) return std::unexpected(refusal);
    std::this_thread::sleep_for(wait);
  }
}

Result<Json> KubeApi::Call(const std::string& method, const std::string& path,
                           const std::string& body) {
  return ParseObject(
      TRY(Send({.method = method,
                .url = UrlOf(path),
                .headers = {{"Content-Type", method == "PATCH" ? "application/merge-patch+json"
                                                               : "application/json"}},
                .body = body,
                .timeout = kApiPatience}))
          .body);
}

Result<Json> KubeApi::Find(const std::string& path) {
  Result<Json> found = Call("GET", path);
  return Is(found, ErrorKind::kNotFound) ? Json() : found;
}

Result<> KubeApi::Delete(const std::string& path) {
  if (const Result<Json> deleted = Call("DELETE", path); !Is(deleted, ErrorKind::kNotFound))
    TRY(deleted);
  return {};
}

Result<> KubeApi::List(const std::string& kind, const std::string& selectors,
                       const std::function<void(const Json&)>& take) {
  std::string next;
  do {
    const Json page = TRY(Call(
        "GET", fmt::format("{}?{}&limit=500&continue={}", kind, selectors, PercentEncode(next))));
    for (auto items = page["items"].Items(); const auto item = items.Next();) take(item->value);
    next = page["metadata"]["continue"].String();
  } while (!next.empty());
  return {};
}

// However a watch ends, the next starts from a fresh reading, so no version can be too old for
// long.
Result<Json> KubeApi::AwaitPod(const std::string& name, Seconds patience, int watched,
                               const std::function<bool(const Json&)>& is_done) {
  const auto deadline = Clock::now() + patience;
  const std::string query = "pods?fieldSelector=metadata.name%3D" + name;
  for (auto last_heard = Clock::now();; std::this_thread::sleep_for(2 * kFirstPause)) {
    const Result<Json> list = Call("GET", query);
    if (!list && Clock::now() - last_heard < kReconnectPatience) continue;
    Json pod = FirstElement(TRY(list)["items"]);
    const Seconds left = deadline - Clock::now();
    if (is_done(pod) || left <= Seconds() || IsHungUp(watched)) return pod;
    bool has_ended = false;
    std::string lines;
    const auto take = [&](std::string_view bytes) -> Result<> {
      lines += bytes;
      for (std::size_t end = 0; (end = lines.find('\n')) != lines.npos; lines.erase(0, end + 1)) {
        const Json event = ParseObject(lines.substr(0, end));
        if (event["object"]["kind"].String() != "Pod") return Fail("the watch has expired");
        pod = event["type"].String() == "DELETED" ? Json() : event["object"];
        has_ended = is_done(pod);
        if (has_ended) return Fail("enough");
      }
      return {};
    };
    const Seconds length(std::ceil(std::min(left, kLongestWatch).count()));
    std::ignore = Send(
        {.url = UrlOf(fmt::format("{}&watch=1&timeoutSeconds={}&resourceVersion={}", query,
                                  length.count(), (*list)["metadata"]["resourceVersion"].String())),
         .on_body = take,
         .timeout = length + kReconnectPatience,
         .watched = watched});
    if (has_ended) return pod;
    last_heard = Clock::now();
  }
}

Result<std::string> KubeApi::Exec(const std::string& pod, std::string_view job, int daemon,
                                  const std::function<void()>& on_up) {
  HttpClient connection(access_.transport);
  const ClientReply reply =
      TRY(Send({.url = UrlOf(fmt::format(
                    "pods/{}/exec?container={}&stdin=1&stdout=1&stderr=1&command={}&command={}",
                    pod, kMainContainer, PercentEncode(kAgentPath), job)),
                .headers = {{"Sec-WebSocket-Protocol", "v4.channel.k8s.io"}}},
               &connection));
  on_up();
  Result<> state;
  std::string errors;
  bool has_ended = false;
  const auto on_message = [&](WebSocket::Kind, std::string_view message) {
    if (message.size() < 2 || !state) return;
    const std::string_view content = message.substr(1);
    if (message[0] == kStdout) state = WriteAll(daemon, content, "to the daemon");
    if (message[0] == kStderr) errors += content.substr(0, kKeptErrorBytes - errors.size());
    if (message[0] != kStatus) return;
    has_ended = true;
    if (errors.empty()) errors = ParseObject(std::string(content))["message"].String();
  };
  std::string unsent;
  WebSocket socket(
      WebSocket::Role::kClient,
      {.write = [&](std::string_view bytes) { unsent += bytes; }, .on_message = on_message});
  const auto flush = [&] {
    return state ? connection.Send(std::exchange(unsent, {}), daemon) : state;
  };
  const auto send = [&](std::string_view bytes) {
    socket.Send(WebSocket::Kind::kBinary, static_cast<char>(kStdin) + std::string(bytes));
    return flush();
  };
  connection.Join(daemon, reply.body,
                  {.from_server = [&](std::string_view bytes) -> Result<> {
                     return socket.Receive(bytes) ? flush() : Fail("closed");
                   },
                   .from_local = send,
                   // Proxies cut an idle connection, and that to a dead node would last.
                   .on_silence = [&]() -> Result<> {
                     const Result<Json> now = Find("pods/" + pod);
                     return now && HasLostItsNode(*now) ? Fail("lost") : send("");
                   }});
  if (!has_ended) return Unavailable("the connection to its pod was lost");
  return errors;
}

}  // namespace sandlot
