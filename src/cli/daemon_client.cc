#include "cli/daemon_client.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/records.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestReply = 32;

}  // namespace

std::unexpected<Error> RefusalIn(const std::string& body) {
  const Json reply = Json::Parse(body, kDeepestReply).value_or(Json());
  const Json error = reply["error"];
  // Volumes are reached through other products' doors, with their shapes.
  if (error.is(Json::Kind::kString)) return Fail(error.String());
  if (reply["code"].is(Json::Kind::kString)) return Fail(reply["message"].String());
  if (!error.is(Json::Kind::kObject))
    return Fail("the server is not Sandlot; it says " + Quoted(ToUtf8(body)));
  return Fail(error["message"].String(), FindErrorKind(error["kind"].String()));
}

Result<int> ForEachWorkspace(const Settings& settings, const WorkspaceCommandOptions& options,
                             const Output& output, const WorkspaceCall& call) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  std::vector<Json> records;
  for (const std::string& name : options.workspaces) {
    const std::string route = TRY(client.RouteOf(name, DaemonClient::IfMissing::kFail));
    const Json& record = records.emplace_back(TRY(call(client, name, route)));
    TRY(output.Text(fmt::format("{} {}\n", record["id"].String(), record["state"].String())));
  }
  return output.Finish(Listing("workspaces", records));
}

Result<DaemonClient> DaemonClient::For(const Settings& settings,
                                       const WorkspaceCommandOptions& options,
                                       const KeySource& key) {
  DaemonClient client;
  client.url_ = options.url.empty() ? settings.listen : options.url;
  if (!client.url_.contains("://")) client.url_.insert(0, "http://");
  if (client.url_.ends_with('/')) client.url_.pop_back();
  client.authorization_ = "Bearer " + TRY(ReadKey(key, settings.storage.directory));
  return client;
}

Result<ClientReply> DaemonClient::Fetch(ClientRequest request, std::string_view upgrade) {
  request.url.insert(0, url_);
  request.headers.emplace_back("Authorization", authorization_);
  Result<ClientReply> reply =
      upgrade.empty() ? http_.Fetch(request) : http_.Upgrade(request, upgrade);
  if (Is(reply, ErrorKind::kUnavailable)) reply.error().message.insert(0, url_ + ": ");
  return reply;
}

Result<ClientReply> DaemonClient::Send(ClientRequest request, std::string_view upgrade) {
  Result<ClientReply> reply = Fetch(std::move(request), upgrade);
  if (!has_answered_ && Is(reply, ErrorKind::kUnavailable))
    reply.error().message += ". Start the daemon with `sandlot serve`, or give its --url";
  has_answered_ = has_answered_ || reply;
  if (reply && reply->status / 100 != (upgrade.empty() ? 2 : 1)) return RefusalIn(reply->body);
  return reply;
}

Result<Json> DaemonClient::Call(ClientRequest request) {
  const bool is_streamed = static_cast<bool>(request.on_body);
  ClientReply reply = TRY(Send(std::move(request)));
  return is_streamed || reply.status == 204 ? Json()
                                            : Json::Parse(std::move(reply.body), kDeepestReply);
}

Result<std::string> DaemonClient::OpenWebSocket(const std::string& target) {
  return TRY(Send({.url = target}, "websocket")).body;
}

Result<Json> DaemonClient::CallForEvents(ClientRequest request, const OnEvent& take) {
  std::string pending;
  std::string event;
  Result<Json> result = Fail("the daemon's answer ended without a result");
  const auto take_line = [&](std::string_view line) -> Result<> {
    const std::string value(line.substr(line.find(' ') + 1));
    if (line.starts_with("event: ")) event = value;
    if (!line.starts_with("data: ")) return {};
    if (event == "error") return RefusalIn(value);
    const Json data = TRY(Json::Parse(value, kDeepestReply));
    if (event != "result") return take(event, data);
    result = data;
    return {};
  };
  request.on_body = [&](std::string_view bytes) -> Result<> {
    std::string_view rest = pending += bytes;
    for (std::size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1))
      TRY(take_line(rest.substr(0, end)));
    pending.erase(0, pending.size() - rest.size());
    return {};
  };
  TRY(Call(std::move(request)));
  return result;
}

Result<std::string> DaemonClient::RouteOf(const std::string& name, IfMissing if_missing) {
  std::vector<std::string_view> parts = Split(name, '/');
  if (parts.empty() || parts.size() > 3)
    return Invalid("name a workspace by its id, APP/USER or APP/USER/CHAT");
  std::string id(parts.size() == 1 ? parts[0] : "");
  if (parts.size() == 1 && !id.starts_with(kWorkspaceIdPrefix))
    return Fail(
        fmt::format(
            "there is no workspace {}; name one as APP/USER, such as demo/ann, or by its id",
            Quoted(id)),
        ErrorKind::kNotFound);
  parts.resize(3);
  if (id.empty() && if_missing == IfMissing::kCreate) {
    JsonWriter json;
    json.BeginObject().Member("app", parts[0]).Member("user", parts[1]).Member("chat", parts[2]);
    json.Member("scope", parts[2].empty() ? "user" : "chat").EndObject();
    id = TRY(Call({.method = "POST", .url = "/v1/workspaces", .body = json.Take()}))["id"].String();
  } else if (id.empty()) {
    TRY(List(fmt::format("app={}&user={}", PercentEncode(parts[0]), PercentEncode(parts[1])),
             [&](const Json& found) {
               if (found["chat"].String() == parts[2]) id = found["id"].String();
             }));
  }
  if (id.empty()) return Fail("there is no workspace " + Quoted(name), ErrorKind::kNotFound);
  return "/v1/workspaces/" + PercentEncode(id);
}

Result<> DaemonClient::List(const std::string& query,
                            const std::function<void(const Json&)>& take) {
  std::string cursor;
  do {
    const Json page =
        TRY(Call({.url = fmt::format("/v1/workspaces?limit=1000&cursor={}&{}", cursor, query)}));
    for (auto items = page["workspaces"].Items(); auto item = items.Next();) take(item->value);
    cursor = page["next_cursor"].String();
  } while (!cursor.empty());
  return {};
}

}  // namespace sandlot
