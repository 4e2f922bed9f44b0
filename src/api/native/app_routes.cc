#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "base/text.h"

namespace sandlot {
namespace {

HttpResponse Describe(const App& app) {
  return {.body = JsonWriter()
                      .BeginObject()
                      .Member("name", app.name)
                      .Splice(app.settings)
                      .EndObject()
                      .Take()};
}

Result<App> Find(const WorkspaceContext& context, const HttpRequest& request) {
  App app{.name = request.captures[0]};
  app.settings = TRY(context.records.SettingsOfApp(ProjectOf(request).name, app.name));
  if (!app.settings.is(Json::Kind::kNull)) return app;
  return Fail("no settings are stored for the app " + Quoted(app.name), ErrorKind::kNotFound);
}

Result<HttpResponse> PutApp(const WorkspaceContext& context, HttpRequest& request) {
  // With `name`, what GET gives can be put back.
  std::vector<std::string_view> known = SettingMembers();
  known.insert(known.begin(), {"name", "enabled"});
  App app{.name = request.captures[0]};
  TRY(CheckOwnerName(app.name, "the app's name"));
  const Json body = TRY(TakeJsonBody(request));
  const JsonMembers members = TRY(JsonMembers::Of(body, "", known));
  const WorkspaceSettings settings = TRY(CheckSettings(context.options, body));
  for (const std::string& skill : settings.skills)
    TRY(context.skills.Find(ProjectOf(request).name, skill));
  const bool is_enabled = TRY(members.Optional("enabled", Json::Kind::kBoolean)).text() != "false";
  JsonWriter json;
  app.settings = json.BeginObject()
                     .Member("enabled", is_enabled)
                     .Splice(MergeSettings(Json(), body))
                     .EndObject()
                     .TakeJson();
  TRY(context.records.SaveApp(ProjectOf(request).name, app));
  return Describe(app);
}

Result<HttpResponse> GetApp(const WorkspaceContext& context, const HttpRequest& request) {
  return Describe(TRY(Find(context, request)));
}

Result<HttpResponse> DeleteApp(const WorkspaceContext& context, const HttpRequest& request) {
  TRY(context.records.RemoveApp(ProjectOf(request).name, TRY(Find(context, request)).name));
  return Deleted();
}

Result<HttpResponse> ListApps(const WorkspaceContext& context, const HttpRequest& request) {
  const std::vector<std::string> names = TRY(context.records.AppNames(ProjectOf(request).name));
  JsonWriter json;
  json.BeginObject().Key("apps").BeginArray();
  for (const std::string& name : names) json.BeginObject().Member("name", name).EndObject();
  return HttpResponse{.body = json.EndArray().EndObject().Take()};
}

}  // namespace

void AddAppRoutes(const Door& door) {
  const auto context = std::cref(door.workspaces().context());
  door.AddBlocking("GET", "/v1/apps", std::bind_front(ListApps, context));
  door.AddBlocking("PUT", "/v1/apps/{}", std::bind_front(PutApp, context));
  door.AddBlocking("GET", "/v1/apps/{}", std::bind_front(GetApp, context));
  door.AddBlocking("DELETE", "/v1/apps/{}", std::bind_front(DeleteApp, context));
}

}  // namespace sandlot
