#include "api/native/agent_calls.h"
#include "base/json_members.h"
#include "http/event_stream.h"
#include "workspace/consolidation.h"

namespace sandlot {
namespace {

// Alive while a real run is under way.
using Turn = std::shared_ptr<std::weak_ptr<bool>>;

Handled PostConsolidation(WorkspaceService& workspaces, const Turn& turn, HttpRequest http,
                          Respond respond) {
  Json body = TRY(TakeJsonBody(http));
  if (body.is(Json::Kind::kNull)) body = Json::FromTrustedText("{}");
  const JsonMembers members =
      TRY(JsonMembers::Of(body, "", {"dry_run", "project", "app", "stream"}));
  ConsolidationRequest request{
      .is_dry_run = TRY(members.Optional("dry_run", Json::Kind::kBoolean)).text() != "false"};
  request.scope.project = TRY(members.OptionalString("project"));
  request.scope.app = TRY(members.OptionalString("app"));
  const bool is_streamed = TRY(members.Flag("stream"));
  TRY(workspaces.availability());
  if (!request.is_dry_run && !turn->expired())
    return Fail("a consolidation is under way", ErrorKind::kConflict);
  const auto held = std::make_shared<bool>();
  if (!request.is_dry_run) *turn = held;
  if (!is_streamed) {
    return Consolidate(workspaces, std::move(request),
                       Answering<Json>(std::move(respond), [held](const Json& report) {
                         return std::string(report.text());
                       }));
  }
  const EventStream events;
  request.on_progress = [events](std::string_view phase, std::size_t done, std::size_t total) {
    if (events.body().is_full()) return;
    events.Send("progress", JsonWriter()
                                .BeginObject()
                                .Member("phase", phase)
                                .Member("done", done)
                                .Member("total", total)
                                .EndObject()
                                .Take());
  };
  respond(events.Response());
  return Consolidate(workspaces, std::move(request), [events, held](const Result<Json>& report) {
    events.Send(report ? "result" : "error",
                report ? std::string(report->text()) : ErrorResponse(report.error()).body,
                /*is_last=*/true);
  });
}

}  // namespace

void AddAdminRoutes(const Door& door) {
  door.AddForRoot("POST", "/v1/admin/consolidate",
                  std::bind_front(PostConsolidation, std::ref(door.workspaces()),
                                  std::make_shared<std::weak_ptr<bool>>()));
}

}  // namespace sandlot
