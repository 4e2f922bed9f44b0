#include "api/mcp/mcp_api.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/crypto.h"
#include "base/text.h"
#include "http/event_stream.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestMessage = 64;
constexpr std::size_t kLargestBatch = 32;
constexpr Seconds kProgressInterval{1};
// Proxies give up on a silent request after 30 s or more.
constexpr Seconds kLongestSilence{20};

HttpResponse ResponseFor(RpcReply reply) {
  if (reply.json.empty()) return {.status = 202, .content_type = ""};
  return {.status = reply.status, .body = std::move(reply.json)};
}

HttpResponse RefuseInRpc(const Error& error) {
  HttpResponse response = ErrorResponse(error);
  const RpcError code = response.status >= 500 ? RpcError::kInternal : RpcError::kInvalidRequest;
  response.body = RpcFailure(response.status, Json(), code, error.message).json;
  return response;
}

// A page whose name was rebound to our address has our Host too, but cannot have had TLS for it.
Result<> CheckOrigin(const HttpRequest& request) {
  const std::string origin = AsciiLower(request.Header("origin"));
  if (origin.empty() || origin == "https://" + AsciiLower(request.Header("host"))) return {};
  for (const char* scheme : {"http", "https"}) {
    for (const char* host : {"localhost", "127.0.0.1", "[::1]"}) {
      const std::string own = fmt::format("{}://{}", scheme, host);
      if (origin == own || (origin.starts_with(own + ":") &&
                            ParseNumber<std::uint16_t>(origin.substr(own.size() + 1))))
        return {};
    }
  }
  return Fail(fmt::format("pages of the origin {} may not use this server", Quoted(origin)),
              ErrorKind::kForbidden);
}

// A name that is misspelt or empty is refused, or its users would all share the default workspace.
Result<McpCaller> CallerOf(const HttpRequest& request, const Project& project) {
  constexpr std::string_view kPrefix = "x-sandlot-";
  HttpHeaders given = request.Query();
  for (const auto& [name, value] : request.headers) {
    if (const std::string lower = AsciiLower(name); lower.starts_with(kPrefix))
      given.emplace_back(lower.substr(kPrefix.size()), value);
  }
  std::map<std::string, std::string> chosen;
  for (const auto& [name, value] : given) {
    if (name != "app" && name != "user" && name != "chat" && name != "scope") {
      return Invalid(fmt::format("the connection names {}; it may name app, user, chat and scope",
                                 Quoted(name)));
    }
    TRY(CheckOwnerName(value, name));
    if (chosen.emplace(name, value).first->second != value)
      return Invalid(fmt::format("the connection has two values for {}", name));
  }
  chosen.insert({{"app", "mcp"}, {"user", "default"}, {"scope", "user"}});
  const bool is_for_chat = chosen["scope"] == "chat";
  if (is_for_chat ? chosen["chat"].empty() : chosen["scope"] != "user")
    return Invalid(R"(scope must be "user", or "chat" together with a chat)");
  return McpCaller{
      .project = project,
      .identity{project.name, chosen["app"], chosen["user"], is_for_chat ? chosen["chat"] : ""},
      .chat = chosen["chat"],
      .api_host = std::string(request.Header("host"))};
}

// One POST. It is answered with plain JSON, unless it takes long and the client takes events.
class Exchange final : public Operation {
 public:
  Exchange(EventLoop& loop, McpProtocol& protocol, const HttpRequest& request,
           const std::vector<Json>& messages, bool is_batch, Respond respond)
      : respond_(std::move(respond)),
        is_batch_(is_batch),
        opens_session_(messages[0]["method"].String() == "initialize"),
        progress_token_(is_batch ? Json() : messages[0]["params"]["_meta"]["progressToken"]),
        timer_(loop) {
    for (const Json& message : messages) {
      work_.push_back(protocol.Take(message, std::any_cast<const McpCaller&>(request.caller),
                                    request.headers, std::bind_front(&Exchange::Collect, this)));
    }
    if (!AsciiLower(request.Header("accept")).contains("text/event-stream")) return;
    timer_.Start(wants_progress() ? kProgressInterval : kLongestSilence, [this] { KeepAlive(); });
  }

 private:
  bool wants_progress() const {
    return progress_token_.is(Json::Kind::kString) || progress_token_.is(Json::Kind::kNumber);
  }

  // Responding may destroy this, so it comes last, here and below.
  void KeepAlive() {
    if (wants_progress()) {
      JsonWriter json;
      json.BeginObject().Member("jsonrpc", "2.0").Member("method", "notifications/progress");
      json.Key("params").BeginObject().Member("progressToken", progress_token_);
      json.Member("progress", ++ticks_).EndObject().EndObject();
      if (!events_.body().is_full()) events_.Send("message", json.Take());
      timer_.Start(kProgressInterval, [this] { KeepAlive(); });
    }
    if (respond_) std::exchange(respond_, nullptr)(events_.Response());
  }

  void Collect(RpcReply reply) {
    if (is_batch_) {
      if (!reply.json.empty()) replies_.push_back(std::move(reply.json));
      if (++answered_ < work_.size()) return;
      reply = {.json = replies_.empty() ? "" : fmt::format("[{}]", fmt::join(replies_, ","))};
    }
    timer_.Cancel();
    if (!respond_ && reply.json.empty()) return events_.body().Append({}, /*is_last=*/true);
    if (!respond_) return events_.Send("message", std::move(reply.json), /*is_last=*/true);
    HttpResponse response = ResponseFor(std::move(reply));
    // Nothing is kept for it. It only tells whose request a cancellation means.
    if (opens_session_) response.headers.emplace_back("Mcp-Session-Id", RandomHex(16));
    std::exchange(respond_, nullptr)(std::move(response));
  }

  Respond respond_;
  bool is_batch_;
  bool opens_session_;
  Json progress_token_;
  Timer timer_;
  EventStream events_;
  std::uint64_t ticks_ = 0;
  std::size_t answered_ = 0;
  std::vector<std::string> replies_;
  std::vector<std::unique_ptr<Operation>> work_;
};

}  // namespace

McpApi::McpApi(Router& router, Storage& storage, WorkspaceService& workspaces,
               const Previews& previews, std::string api_key)
    : storage_(storage),
      loop_(workspaces.context().loop),
      api_key_(std::move(api_key)),
      protocol_(workspaces, previews) {
  // GET and DELETE get 405, which tells a client that there is no stream or session to manage.
  for (const char* path : {"/mcp", "/mcp/"}) {
    router.Add({.method = "POST",
                .path = path,
                .authorize = std::bind_front(&McpApi::Authorize, this),
                .handle = std::bind_front(&McpApi::Post, this),
                .refuse = RefuseInRpc});
  }
}

Result<> McpApi::Authorize(HttpRequest& request) const {
  TRY(CheckOrigin(request));
  const std::optional<std::string_view> key = request.BearerToken();
  if (!key) {
    return Fail("send the API key in the header \"Authorization: Bearer KEY\"",
                ErrorKind::kUnauthorized);
  }
  request.caller = TRY(CallerOf(request, TRY(storage_.projects().Authenticate(*key, api_key_))));
  return {};
}

Handled McpApi::Post(HttpRequest request, Respond respond) {
  const Result<Json> body = Json::Parse(std::move(request.body), kDeepestMessage);
  if (!body) {
    respond(ResponseFor(RpcFailure(400, Json(), RpcError::kParse,
                                   "the body is not valid JSON: " + body.error().message)));
    return nullptr;
  }
  const bool is_batch = body->is(Json::Kind::kArray);
  std::vector<Json> messages;
  if (!is_batch) messages.push_back(*body);
  for (auto items = body->Items(); is_batch && messages.size() <= kLargestBatch;) {
    const std::optional<JsonItem> item = items.Next();
    if (!item) break;
    messages.push_back(item->value);
  }
  if (messages.empty() || messages.size() > kLargestBatch)
    return Invalid(fmt::format("a batch must have 1 to {} messages", kLargestBatch));
  return std::make_unique<Exchange>(loop_, protocol_, request, messages, is_batch,
                                    std::move(respond));
}

}  // namespace sandlot
