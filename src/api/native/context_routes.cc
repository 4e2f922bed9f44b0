#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "context/contexts.h"

namespace sandlot {
namespace {

Result<Contexts> ContextsOf(WorkspaceService& workspaces, const HttpRequest& request) {
  const Project& project = ProjectOf(request);
  return Contexts(workspaces, project, TRY(workspaces.Get(project, request.captures[0])));
}

Handled RunCell(WorkspaceService& workspaces, HttpRequest request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const JsonMembers members = TRY(JsonMembers::Of(
      TRY(TakeJsonBody(request)), "", {"code", "chat", "name", "timeout_seconds", "reset"}));
  Cell cell;
  cell.context.language = request.captures[1];
  cell.context.chat = TRY(members.OptionalString("chat"));
  cell.context.name = TRY(members.OptionalString("name"));
  cell.code = TRY(members.RequiredString("code"));
  cell.timeout_seconds = TRY(members.OptionalNumber("timeout_seconds"));
  cell.resets = TRY(members.Flag("reset"));
  return TRY(ContextsOf(workspaces, request))
      .Run(std::move(cell), Answering<CellReport>(std::move(respond), &CellReport::ToJson));
}

Handled ListContexts(WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const auto write = [](const Json& contexts) {
    return JsonWriter().BeginObject().Member("contexts", contexts).EndObject().Take();
  };
  return TRY(ContextsOf(workspaces, request)).List(Answering<Json>(std::move(respond), write));
}

Handled ForgetContext(WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  Parameters parameters = TRY(ParseParameters(request, {"chat", "name"}));
  return TRY(ContextsOf(workspaces, request))
      .Forget({request.captures[1], parameters["chat"], parameters["name"]},
              [respond = std::move(respond)](const Result<>& forgotten) mutable {
                respond(forgotten ? Result<HttpResponse>(Deleted())
                                  : std::unexpected(forgotten.error()));
              });
}

}  // namespace

void AddContextRoutes(const Door& door) {
  const std::string contexts = "/v1/workspaces/{}/contexts";
  const auto workspaces = std::ref(door.workspaces());
  door.Add("GET", contexts, std::bind_front(ListContexts, workspaces));
  door.Add("POST", contexts + "/{}", std::bind_front(RunCell, workspaces));
  door.Add("DELETE", contexts + "/{}", std::bind_front(ForgetContext, workspaces));
}

}  // namespace sandlot
