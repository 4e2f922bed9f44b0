#include "cli/daemon_client.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "cli/api_key.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestReply = 32;

}  // namespace

std::unexpected<Error> RefusalIn(const std::string& body) {
  const Json error = Json::Parse(body, kDeepestReply).value_or(Json())["error"];
  if (!error.is(Json::Kind::kObject))
    return Fail("the server is not Sandlot; it says " + Quoted(ToUtf8(body)));
  return Fail(error["message"].String(),
              error["kind"].String() == "not_found" ? ErrorKind::kNotFound : ErrorKind::kInternal);
}

Result<DaemonClient> DaemonClient::For(const Settings& settings,
                                       const WorkspaceCommandOptions& options) {
  DaemonClient client;
  client.url_ = options.url.empty() ? settings.listen : options.url;
  if (!client.url_.contains("://")) client.url_.insert(0, "http://");
  if (client.url_.ends_with('/')) client.url_.pop_back();
  client.authorization_ = "Bearer " + TRY(ReadApiKey(settings.storage.directory));
  return client;
}

Result<Json> DaemonClient::Call(ClientRequest request) {
  request.url.insert(0, url_);
  request.headers.emplace_back("Authorization", authorization_);
  ClientReply reply = TRY(http_.Fetch(request));
  if (reply.status / 100 != 2) return RefusalIn(reply.body);
  return request.on_body ? Json() : Json::Parse(std::move(reply.body), kDeepestReply);
}

Result<std::string> DaemonClient::RouteOf(const std::string& name, IfMissing if_missing) {
  std::vector<std::string_view> parts = Split(name, '/');
  if (parts.empty() || parts.size() > 3)
    return Invalid("name a workspace by its id, APP/USER or APP/USER/CHAT");
  std::string id(parts.size() == 1 ? parts[0] : "");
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
