#include <fmt/core.h>

#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "base/text.h"
#include "channel/agent.h"
#include "workspace/support.h"
#include "workspace/upgrade_status.h"
#include "workspace/usage.h"

namespace sandlot {
namespace {

JsonWriter& WriteSummary(const WorkspaceRecord& record, JsonWriter& json) {
  const auto& [project, app, user, chat] = record.identity;
  const auto or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json::FromString(text);
  };
  json.Member("id", record.id).Member("state", record.ShownState());
  if (record.identity.is_of_skill()) {
    json.Member("scope", "skill").Member("skill", user);
  } else {
    json.Member("scope", chat.empty() ? "user" : "chat")
        .Member("app", app)
        .Member("user", user)
        .Member("chat", or_null(chat));
  }
  if (!record.merged_into.empty()) json.Member("merged_into", record.merged_into);
  if (!record.archive.sha256.empty()) json.Member("archive", record.archive.ToJson());
  if (!record.failed_upgrade.message.empty())
    json.Member("upgrade_error", record.failed_upgrade.message);
  json.Member("backend", or_null(record.disk.backend));
  json.Member("image", record.image).Member("created_at", FormatTime(record.created_at));
  json.Member("used_at", FormatTime(record.used_at));
  if (record.operation != nullptr)
    json.Member("step", NameOf(record.operation->steps.at(record.step)));
  if (record.operation != nullptr && record.progress > 0)
    json.Member("step_bytes", record.progress);
  if (record.last_stop.kind.empty()) return json.Member("last_stop", Json());
  json.Key("last_stop").BeginObject().Member("reason", record.last_stop.kind);
  return json.Member("message", record.last_stop.message).EndObject();
}

// `chat` is the one that the caller named, if any.
std::string DescribeWorkspace(const std::string& chat, const WorkspaceRecord& record) {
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

WorkspaceService::Found WithWorkspace(Respond respond, std::string chat = "") {
  return Answering<WorkspaceRecord>(std::move(respond),
                                    std::bind_front(DescribeWorkspace, std::move(chat)));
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
  TRY(CheckOwnerName(identity.app, "app"));
  identity.user = TRY(ParseOwner(members, "user", /*is_required=*/true));
  const std::string chat = TRY(ParseOwner(members, "chat", scope == "chat"));
  if (scope == "chat" || !chat.empty()) TRY(CheckOwnerName(chat, "chat"));
  if (scope == "chat") identity.chat = chat;
  return workspaces.Ensure(ProjectOf(request), identity, body,
                           WithWorkspace(std::move(respond), chat));
}

Handled EnsureForSkill(WorkspaceService& workspaces, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeJsonBody(request));
  if (!body.is(Json::Kind::kNull)) TRY(JsonMembers::Of(body, "", SettingMembers()));
  // They would be published with it.
  if (body["skills"].Items().Next())
    return Invalid("a skill's own workspace has no skills installed");
  return workspaces.Ensure(ProjectOf(request),
                           {.project = ProjectOf(request).name, .user = request.captures[0]}, body,
                           WithWorkspace(std::move(respond)));
}

// `named` is the member that the path gives.
Handled UpgradeStatus(const WorkspaceService& workspaces, std::string WorkspaceIdentity::* named,
                      const HttpRequest& request, Respond respond) {
  TRY(workspaces.availability());
  WorkspaceIdentity which{.project = ProjectOf(request).name};
  which.*named = request.captures[0];
  return FindUpgradeStatus(workspaces.context(), which,
                           Answering<Json>(std::move(respond), [](const Json& status) {
                             return std::string(status.text());
                           }));
}

Handled Reach(WorkspaceService& workspaces, const Workspace::Wish& wish, const HttpRequest& request,
              Respond respond) {
  return workspaces.Reach(ProjectOf(request), request.captures[0], wish,
                          WithWorkspace(std::move(respond)));
}

Handled Get(const WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  WithWorkspace(std::move(respond))(workspaces.Get(ProjectOf(request), request.captures[0]));
  return nullptr;
}

Handled ListWorkspaces(WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  Parameters parameters =
      TRY(ParseParameters(request, {"app", "user", "chat", "state", "cursor", "limit"}));
  WorkspaceFilter filter{.identity{ProjectOf(request).name, parameters["app"], parameters["user"],
                                   parameters["chat"]}};
  filter.state = TRY(OneOf(parameters, "state", "running paused stopped archived merged"));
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

std::string DescribeUsage(const WorkspaceUsage& usage) {
  JsonWriter json;
  json.BeginObject();
  if (usage.memory_bytes) json.Member("memory_bytes", *usage.memory_bytes);
  if (usage.cpu_ms) json.Member("cpu_ms", *usage.cpu_ms);
  if (usage.disk_bytes) json.Member("disk_bytes", *usage.disk_bytes);
  WriteLimits(json.Key("limits"), usage.limits);
  return json.EndObject().Take();
}

Handled GetWorkspaceUsage(WorkspaceService& workspaces, const HttpRequest& request,
                          Respond respond) {
  TRY(ParseParameters(request, {}));
  const WorkspaceRecord record = TRY(workspaces.Get(ProjectOf(request), request.captures[0]));
  return MeasureWorkspace(workspaces, record,
                          Answering<WorkspaceUsage>(std::move(respond), &DescribeUsage));
}

Handled Capabilities(const WorkspaceService& workspaces, const HttpRequest& request,
                     Respond respond) {
  const WorkspaceContext& context = workspaces.context();
  const Project& project = ProjectOf(request);
  const std::string app = TRY(ParseParameters(request, {"app"}))["app"];
  const std::string backend =
      TRY(ResolveSettings(context.options, TRY(context.reader.SettingsOfApp(project.name, app)),
                          Json()))
          .backend;
  const Result<> allowed = workspaces.CheckUsable(project, app);
  const Result<WorkspaceBackend*> usable =
      allowed ? context.UsableBackend(backend) : std::unexpected(allowed.error());
  JsonWriter json;
  json.BeginObject().Key("runs").BeginObject().Member("available", true).EndObject();
  json.Key("workspaces").BeginObject().Member("available", usable.has_value());
  if (usable) {
    const WorkspaceCapabilities can = (*usable)->capabilities();
    json.Member("backend", backend)
        .Member("root", can.root)
        .Member("persistent_root", can.persistent_root)
        .Member("pause", can.pause);
    json.Member("disk_limit", can.disk_limit).Member("network", context.options.network);
    json.Member("network_enforced", can.network == NetworkControl::kEnforced);
    json.Key("unsupported").Array(UnsupportedBy(can));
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
  using Wish = Workspace::Wish;
  const auto workspaces = std::ref(door.workspaces());
  door.Add("GET", "/v1/capabilities", std::bind_front(Capabilities, workspaces));
  door.Add("POST", "/v1/workspaces", std::bind_front(Ensure, workspaces));
  door.Add("GET", "/v1/workspaces", std::bind_front(ListWorkspaces, workspaces));
  door.Add("GET", "/v1/workspaces/{}", std::bind_front(Get, workspaces));
  door.Add("GET", "/v1/workspaces/{}/usage", std::bind_front(GetWorkspaceUsage, workspaces));
  door.Add("DELETE", "/v1/workspaces/{}",
           std::bind_front(Reach, workspaces, Wish{.goal = kDeleted}));
  door.Add("POST", "/v1/workspaces/{}/archive",
           std::bind_front(Reach, workspaces, Wish{.goal = kArchived}));
  door.Add("POST", "/v1/workspaces/{}/upgrade",
           std::bind_front(Reach, workspaces, Wish{.retries_upgrade = true}));
  door.Add("POST", "/v1/skills/{}/workspace", std::bind_front(EnsureForSkill, workspaces));
  door.Add("GET", "/v1/skills/{}/upgrade",
           std::bind_front(UpgradeStatus, workspaces, &WorkspaceIdentity::user));
  door.Add("GET", "/v1/apps/{}/upgrade",
           std::bind_front(UpgradeStatus, workspaces, &WorkspaceIdentity::app));
  door.Add("POST", "/v1/workspaces/{}/pause",
           std::bind_front(Reach, workspaces, Wish{.goal = kPaused}));
  door.Add("POST", "/v1/workspaces/{}/resume",
           std::bind_front(Reach, workspaces, Wish{.goal = kRunning}));
  door.Add("POST", "/v1/workspaces/{}/stop",
           std::bind_front(Reach, workspaces, Wish{.goal = kStopped}));
}

}  // namespace sandlot
