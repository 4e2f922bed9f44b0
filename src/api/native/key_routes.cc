// These take the root key: with a project's, whoever had seen one could make more that outlive it.

#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestLabel = 200;

Result<HttpResponse> ListKeys(const Projects& projects, const HttpRequest& request) {
  TRY(ParseParameters(request, {}));
  return ListResponse("keys", TRY(projects.ListKeys()));
}

Result<HttpResponse> PostKey(const Projects& projects, HttpRequest& request) {
  Json body = TRY(TakeJsonBody(request));
  if (body.is(Json::Kind::kNull)) body = Json::FromTrustedText("{}");
  const JsonMembers members = TRY(JsonMembers::Of(body, "", {"project", "label"}));
  std::string project = TRY(members.OptionalString("project"));
  if (project.empty()) project = kDefaultProject;
  const std::string label = TRY(members.OptionalString("label"));
  if (CountCharacters(ToUtf8(label)) > kLongestLabel || label.contains('\0'))
    return Invalid("label may have " + std::to_string(kLongestLabel) + " characters, and no NUL");
  const NewApiKey made = TRY(projects.CreateKey(project, label));
  JsonWriter json;
  json.BeginObject().Splice(made.entry.ToJson()).Member("key", made.key).EndObject();
  return HttpResponse{.body = json.Take(), .headers = {{"Cache-Control", "no-store"}}};
}

Result<HttpResponse> DeleteKey(const Projects& projects, const HttpRequest& request) {
  TRY(projects.RevokeKey(request.captures[0]));
  return Deleted();
}

Result<HttpResponse> ListProjects(const Projects& projects, const HttpRequest& request) {
  TRY(ParseParameters(request, {}));
  return ListResponse("projects", TRY(projects.List()));
}

}  // namespace

void AddKeyRoutes(const Door& door) {
  const auto add = [&door](const char* method, const char* path, auto handle) {
    const Projects projects(door.storage().database());
    door.AddForRoot(method, path, door.OffTheLoop(std::bind_front(handle, projects)));
  };
  add("GET", "/v1/admin/keys", ListKeys);
  add("POST", "/v1/admin/keys", PostKey);
  add("DELETE", "/v1/admin/keys/{}", DeleteKey);
  add("GET", "/v1/admin/projects", ListProjects);
}

}  // namespace sandlot
