#include <fmt/core.h>

#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "base/text.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

JsonWriter& WriteSummary(const WorkspaceRecord& record, JsonWriter& json) {
  const auto& [project, app, user, chat] = record.identity;
  json.Member("id", record.id)
      .Member("state", record.ShownState())
      .Member("app", app)
      .Member("user", user);
  json.Member("scope", chat.empty() ? "user" : "chat")
      .Member("chat", chat.empty() ? Json() : Json::FromString(chat));
  json.Member("image", record.image).Member("created_at", FormatTime(record.created_at));
  json.Member("used_at", FormatTime(record.used_at));
  if (record.operation != nullptr)
    json.Member("step", NameOf(record.operation->steps.at(record.step)));
  if (record.last_stop.kind.empty()) return json.Member("last_stop", Json());
  json.Key("last_stop").BeginObject().Member("reason", record.last_stop.kind);
  return json.Member("message", record.last_stop.message).EndObject();
}

// `chat` is the one that the caller named, if any.
std::string Describe(const std::string& chat, const WorkspaceRecord& record) {
  const bool has_own_directory = !chat.empty() && record.identity.chat.empty();
  JsonWriter json;
  WriteSummary(record, json.BeginObject());
  json.Member("directory",
              std::string(kVolumePath) + (has_own_directory ? "/" + ChatDirectory(chat) : ""));
  return json.Member("settings", record.settings)
      .Member("startup", record.startup)
      .EndObject()
      .Take();
}

WorkspaceService::Found WithRecord(Respond respond, std::string chat = "") {
  return Answering<WorkspaceRecord>(std::move(respond), std::bind_front(Describe, std::move(chat)));
}

// Platforms have numbers for ids too.
Result<std::string> ParseOwner(const JsonMembers& members, const std::string& name,
                               bool is_required) {
  const Json value = members.Find(name).value_or(Json());
  if (value.is(Json::Kind::kNumber)) return std::string(value.text());
  return is_required ? members.RequiredString(name) : members.OptionalString(name);
}

Handled Ensure(WorkspaceService& workspaces, HttpRequest request, Respond respond) {
  std::vector<std::string_view> known = SettingMembers();
  known.insert(known.begin(), {"app", "user", "chat", "scope"});
  const Json body = TRY(TakeJsonBody(request));
  const JsonMembers members = TRY(JsonMembers::Of(body, "", known));
  const std::string scope = AsciiLower(TRY(members.OptionalString("scope")));
  if (!scope.empty() && scope != "user" && scope != "chat")
    return Invalid(R"(scope must be "user" or "chat")");
  WorkspaceIdentity identity{.project = ProjectOf(request).name};
  identity.app = TRY(ParseOwner(members, "app", /*is_required=*/true));
  identity.user = TRY(ParseOwner(members, "user", /*is_required=*/true));
  const std::string chat = TRY(ParseOwner(members, "chat", scope == "chat"));
  if (scope == "chat" || !chat.empty()) TRY(CheckOwnerName(chat, "chat"));
  if (scope == "chat") identity.chat = chat;
  return workspaces.Ensure(ProjectOf(request), identity, body,
                           WithRecord(std::move(respond), chat));
}

Handled Reach(WorkspaceService& workspaces, WorkspaceState goal, const HttpRequest& request,
              Respond respond) {
  return workspaces.Reach(ProjectOf(request), request.captures[0], goal,
                          WithRecord(std::move(respond)));
}

Handled Get(const WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  WithRecord(std::move(respond))(workspaces.Get(ProjectOf(request), request.captures[0]));
  return nullptr;
}

Handled List(WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  Parameters parameters =
      TRY(ParseParameters(request, {"app", "user", "chat", "state", "cursor", "limit"}));
  WorkspaceFilter filter{.identity{ProjectOf(request).name, parameters["app"], parameters["user"],
                                   parameters["chat"]}};
  filter.state = TRY(OneOf(parameters, "state", "running paused stopped"));
  filter.page = TRY(ParsePage(parameters));
  const auto write = [page = filter.page](const std::vector<WorkspaceRecord>& records) {
    return PageResponse("workspaces", records, page, WriteSummary).body;
  };
  return workspaces.List(filter,
                         Answering<std::vector<WorkspaceRecord>>(std::move(respond), write));
}

void WriteLimits(JsonWriter& json, const WorkspaceLimits& limits) {
  json.BeginObject()
      .Member("memory_mib", limits.memory.count)
      .Member("cpu_cores", limits.cpu_cores);
  json.Member("processes", limits.processes).Member("disk_mib", limits.disk.count).EndObject();
}

Handled Capabilities(const WorkspaceService& workspaces, const HttpRequest& request,
                     Respond respond) {
  const WorkspaceContext& context = workspaces.context();
  const Result<> usable =
      workspaces.CheckUsable(ProjectOf(request), TRY(ParseParameters(request, {"app"}))["app"]);
  JsonWriter json;
  json.BeginObject().Key("runs").BeginObject().Member("available", true).EndObject();
  json.Key("workspaces").BeginObject().Member("available", usable.has_value());
  if (usable) {
    const WorkspaceCapabilities can = context.backend->capabilities();
    json.Member("root", can.root)
        .Member("persistent_root", can.persistent_root)
        .Member("pause", can.pause);
    json.Member("disk_limit", can.disk_limit).Member("network", context.options.network);
    WriteLimits(json.Key("limits"), context.options.limits);
  } else {
    json.Key("error").BeginObject().Member("kind", NameOf(usable.error().kind));
    json.Member("message", ToUtf8(usable.error().message)).EndObject();
  }
  respond(HttpResponse{.body = json.EndObject().EndObject().Take()});
  return nullptr;
}

}  // namespace

void AddWorkspaceRoutes(const Door& door) {
  using enum WorkspaceState;
  const auto workspaces = std::ref(door.workspaces());
  door.Add("GET", "/v1/capabilities", std::bind_front(Capabilities, workspaces));
  door.Add("POST", "/v1/workspaces", std::bind_front(Ensure, workspaces));
  door.Add("GET", "/v1/workspaces", std::bind_front(List, workspaces));
  door.Add("GET", "/v1/workspaces/{}", std::bind_front(Get, workspaces));
  door.Add("DELETE", "/v1/workspaces/{}", std::bind_front(Reach, workspaces, kDeleted));
  door.Add("POST", "/v1/workspaces/{}/pause", std::bind_front(Reach, workspaces, kPaused));
  door.Add("POST", "/v1/workspaces/{}/resume", std::bind_front(Reach, workspaces, kRunning));
  door.Add("POST", "/v1/workspaces/{}/stop", std::bind_front(Reach, workspaces, kStopped));
}

}  // namespace sandlot
