#include "api/mcp/protocol.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/text.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

// Newest first. All but the first begin with `initialize`.
constexpr std::array<std::string_view, 5> kRevisions{"2026-07-28", "2025-11-25", "2025-06-18",
                                                     "2025-03-26", "2024-11-05"};
constexpr std::size_t kLongestId = 1024;
constexpr int kCacheMilliseconds = 300'000;

bool IsId(const Json& id) {
  return (id.is(Json::Kind::kString) || id.is(Json::Kind::kNumber)) &&
         id.text().size() <= kLongestId;
}

JsonWriter& WriteServerInfo(JsonWriter& json) {
  json.BeginObject().Member("name", "sandlot").Member("title", "Sandlot");
  return json.Member("version", SANDLOT_VERSION).EndObject();
}

void WriteIntroduction(JsonWriter& json, const McpCaller& caller) {
  const bool has_own_directory = !caller.chat.empty() && caller.identity.chat.empty();
  json.Key("capabilities").BeginObject().Key("tools").BeginObject().EndObject().EndObject();
  json.Member(
      "instructions",
      fmt::format(
          "These tools work on a Linux computer of your own, not on the user's. The working "
          "directory is {}{}, and files under {} last between turns. To hand a file to the "
          "user, give them a link from get_file_url. Before a specialised task, see whether "
          "list_skills has instructions for it.",
          kVolumePath, has_own_directory ? "/" + ChatDirectory(caller.chat) : "", kVolumePath));
}

void WriteToolOutput(JsonWriter& json, const ToolOutput& output) {
  json.Key("content").BeginArray();
  if (!output.text.empty())
    json.BeginObject().Member("type", "text").Member("text", output.text).EndObject();
  for (const ToolImage& image : output.images) {
    json.BeginObject().Member("type", "image").Member("mimeType", image.mime_type);
    json.Member("data", image.base64).EndObject();
  }
  json.EndArray().Member("isError", output.is_error);
}

// The result is still open.
JsonWriter BeginResult(const Json& id, bool is_modern) {
  JsonWriter json;
  json.BeginObject().Member("jsonrpc", "2.0").Member("id", id).Key("result").BeginObject();
  if (!is_modern) return json;
  json.Member("resultType", "complete").Key("_meta").BeginObject();
  WriteServerInfo(json.Key("io.modelcontextprotocol/serverInfo")).EndObject();
  return json;
}

RpcReply EndResult(JsonWriter& json) { return {.json = json.EndObject().EndObject().Take()}; }

std::string DecodeHeader(std::string_view value) {
  constexpr std::string_view kStart = "=?base64?";
  if (!value.starts_with(kStart) || !value.substr(kStart.size()).ends_with("?="))
    return std::string(value);
  value.remove_prefix(kStart.size());
  return FromBase64(std::string(value.substr(0, value.size() - 2))).value_or("?");
}

}  // namespace

RpcReply RpcFailure(unsigned status, const Json& id, RpcError code, std::string_view message,
                    const Json& data) {
  JsonWriter json;
  json.BeginObject().Member("jsonrpc", "2.0").Member("id", IsId(id) ? id : Json());
  json.Key("error").BeginObject().Member("code", std::to_underlying(code));
  json.Member("message", ToUtf8(message));
  if (!data.is(Json::Kind::kNull)) json.Member("data", data);
  return {.status = status, .json = json.EndObject().EndObject().Take()};
}

struct McpProtocol::Request {
  std::string DeclaredRevision() const {
    return params["_meta"]["io.modelcontextprotocol/protocolVersion"].String();
  }

  std::string Revision() const {
    const std::string declared = DeclaredRevision();
    return declared.empty() ? std::string(FindHeader(headers, "mcp-protocol-version")) : declared;
  }

  bool is_modern() const { return Revision() == kRevisions.front() || method == "server/discover"; }

  // Headers may be left out, but a proxy must not be told one thing while we do another.
  std::optional<RpcReply> FindFault() const {
    if (!IsId(id) || method.empty()) {
      return RpcFailure(400, id, RpcError::kInvalidRequest,
                        "a request needs a method, and a string or a number as its id");
    }
    if (method == "initialize") return std::nullopt;
    const std::string revision = Revision();
    const std::array<std::pair<const char*, std::string>, 3> mirrored{
        {{"mcp-protocol-version", revision},
         {"mcp-method", method},
         {"mcp-name", params["name"].String()}}};
    for (const auto& [name, value] : mirrored) {
      const std::string header = DecodeHeader(FindHeader(headers, name));
      if (header.empty() || value.empty() || header == value) continue;
      return RpcFailure(400, id, RpcError::kHeaderMismatch,
                        fmt::format("the header {} does not match the body", name));
    }
    if (revision.empty() || std::ranges::count(kRevisions, revision) > 0) return std::nullopt;
    JsonWriter data;
    data.BeginObject().Key("supported").Array(kRevisions);
    data.Member("requested", Abbreviate(ToUtf8(revision), 100)).EndObject();
    return RpcFailure(400, id, RpcError::kUnsupportedVersion, "Unsupported protocol version",
                      data.TakeJson());
  }

  CallKey KeyOf(const Json& call_id) const {
    return {caller.identity, caller.chat, std::string(FindHeader(headers, "mcp-session-id")),
            std::string(call_id.text())};
  }

  Json id;
  std::string method;
  Json params;
  const McpCaller& caller;
  const HttpHeaders& headers;
};

class McpProtocol::Cancellable final : public Operation {
 public:
  Cancellable(McpProtocol& protocol, const CallKey& key, Replied done)
      : protocol_(protocol), entry_(protocol.calls_.emplace(key, this)), done_(std::move(done)) {}
  ~Cancellable() override { protocol_.calls_.erase(entry_); }

  void Finish(RpcReply reply) {
    work.reset();
    if (done_) std::exchange(done_, nullptr)(std::move(reply));
  }

  std::unique_ptr<Operation> work;

 private:
  McpProtocol& protocol_;
  std::multimap<CallKey, Cancellable*>::iterator entry_;
  Replied done_;
};

McpProtocol::McpProtocol(WorkspaceService& workspaces, const Previews& previews)
    : workspaces_(workspaces), previews_(previews) {
  for (const auto& group : {CodeTools(workspaces.context().options), FileTools(), SearchTools()})
    tools_.insert(tools_.end(), group.begin(), group.end());
}

std::unique_ptr<Operation> McpProtocol::Take(const Json& message, const McpCaller& caller,
                                             const HttpHeaders& headers, Replied done) {
  const auto reply = [&](RpcReply answer) {
    return Soon(workspaces_.context().loop,
                [done = std::move(done), answer = std::move(answer)]() mutable {
                  done(std::move(answer));
                });
  };
  const Request request{message["id"], message["method"].String(), message["params"], caller,
                        headers};
  if (request.id.is(Json::Kind::kNull) && request.method.starts_with("notifications/")) {
    if (request.method == "notifications/cancelled")
      Cancel(request.KeyOf(request.params["requestId"]));
    return reply({.status = 202});
  }
  if (std::optional<RpcReply> fault = request.FindFault()) return reply(*std::move(fault));
  const auto tool = std::ranges::find(tools_, request.params["name"].String(), &Tool::name);
  if (request.method != "tools/call" || tool == tools_.end()) return reply(Answer(request));
  return CallTool(request, *tool, std::move(done));
}

RpcReply McpProtocol::Answer(const Request& request) const {
  const std::string& method = request.method;
  const bool is_modern = request.is_modern() && method != "initialize";
  JsonWriter json = BeginResult(request.id, is_modern);
  if (method == "initialize") {
    const auto asked = std::ranges::find(kRevisions.begin() + 1, kRevisions.end(),
                                         request.params["protocolVersion"].String());
    json.Member("protocolVersion", asked == kRevisions.end() ? kRevisions[1] : *asked);
    WriteIntroduction(WriteServerInfo(json.Key("serverInfo")), request.caller);
  } else if (method == "server/discover") {
    WriteIntroduction(json.Key("supportedVersions").Array(kRevisions), request.caller);
  } else if (method == "tools/list") {
    json.Key("tools").BeginArray();
    for (const Tool& tool : tools_) tool.Describe(json);
    json.EndArray();
  } else if (method == "tools/call") {
    std::vector<std::string_view> names;
    std::ranges::transform(tools_, std::back_inserter(names), &Tool::name);
    return RpcFailure(200, request.id, RpcError::kInvalidParams,
                      fmt::format("there is no tool {}; there are {}",
                                  Quoted(request.params["name"].String()), fmt::join(names, ", ")));
  } else if (method != "ping") {
    // To an earlier client, 404 would say that its session is over.
    return RpcFailure(is_modern ? 404 : 200, request.id, RpcError::kMethodNotFound,
                      "there is no method " + Quoted(method));
  }
  if (is_modern && method != "ping")
    json.Member("ttlMs", kCacheMilliseconds).Member("cacheScope", "private");
  return EndResult(json);
}

std::unique_ptr<Operation> McpProtocol::CallTool(const Request& request, const Tool& tool,
                                                 Replied done) {
  auto call = std::make_unique<Cancellable>(*this, request.KeyOf(request.id), std::move(done));
  const auto finish = [&call = *call, json = BeginResult(request.id, request.is_modern())](
                          const ToolOutput& output) mutable {
    WriteToolOutput(json, output);
    call.Finish(EndResult(json));
  };
  call->work = std::make_unique<ToolCall>(workspaces_, previews_, request.caller, tool,
                                          request.params["arguments"], finish);
  return call;
}

void McpProtocol::Cancel(const CallKey& key) {
  // If clients without sessions have chosen the same id, there is no telling whose it is.
  if (calls_.count(key) == 1) calls_.find(key)->second->Finish({.status = 202});
}

}  // namespace sandlot
