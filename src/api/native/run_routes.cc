#include "api/native/run_routes.h"

#include <fmt/core.h>

#include "api/native/run_json.h"
#include "base/text.h"
#include "flow/flow_run.h"
#include "http/event_stream.h"

namespace sandlot {
namespace {

RunService::Found WithRecord(Respond respond, unsigned status = 200) {
  return Answering<RunRecord>(std::move(respond), &RunRecord::WithDetails, status);
}

Handled PostRun(RunService& runs, HttpRequest http, Respond respond) {
  RunRequest request = TRY(ParseRunRequest(std::move(http.body), runs.limits(), ProjectOf(http)));
  if (request.is_asynchronous) {
    return runs.SubmitAsynchronous(std::move(request), WithRecord(std::move(respond), 202));
  }
  return runs.Submit(std::move(request), Answering<RunReport>(std::move(respond), WriteRunReport));
}

Handled PostFlow(RunService& runs, HttpRequest http, Respond respond) {
  Flow flow = TRY(ParseFlow(std::move(http.body), runs.limits(), ProjectOf(http)));
  return StartFlow(runs, std::move(flow),
                   Answering<FlowReport>(std::move(respond), WriteFlowReport));
}

Handled GetRun(RunService& runs, const HttpRequest& request, Respond respond) {
  return runs.Get(ProjectOf(request).name, request.captures[0], WithRecord(std::move(respond)));
}

Handled CancelRun(RunService& runs, const HttpRequest& request, Respond respond) {
  return runs.Cancel(ProjectOf(request).name, request.captures[0], WithRecord(std::move(respond)));
}

// Empty if the parameter is.
Result<std::string> IdAtTime(Parameters& parameters, const std::string& name) {
  std::string text = parameters[name];
  if (text.empty()) return text;
  // A zone's "+" arrives as a space unless the client encoded it.
  const std::size_t space = text.rfind(' ');
  if (space != text.npos && space > text.find(':')) text[space] = '+';
  const std::optional<WallTime> time = ParseTime(text);
  if (!time) return Invalid(name + " must be a time such as 2025-04-30T09:30:00Z");
  return IdBoundary(kRunIdPrefix, *time);
}

Handled ListRuns(RunService& runs, const HttpRequest& request, Respond respond) {
  Parameters parameters =
      TRY(ParseParameters(request, {"status", "error_kind", "language", "execution_id", "node_id",
                                    "since", "until", "cursor", "limit"}));
  RunFilter filter{.project = ProjectOf(request).name,
                   .error_kind = AsciiLower(parameters["error_kind"]),
                   .execution = parameters["execution_id"],
                   .node = parameters["node_id"]};
  filter.status = TRY(OneOf(parameters, "status", "queued running ok error"));
  filter.language = TRY(OneOf(parameters, "language", "python javascript"));
  filter.from_id = TRY(IdAtTime(parameters, "since"));
  filter.page = TRY(ParsePage(parameters));
  if (const std::string until = TRY(IdAtTime(parameters, "until")); !until.empty()) {
    filter.page.before = std::min(filter.page.before, until);
  }
  const auto write = [page = filter.page](const std::vector<RunRecord>& records) {
    return PageResponse("runs", records, page, std::mem_fn(&RunRecord::WriteSummary)).body;
  };
  return runs.List(filter, Answering<std::vector<RunRecord>>(std::move(respond), write));
}

void SendText(const EventStream& events, ConsoleStream stream, std::string_view text) {
  events.SendText(stream == ConsoleStream::kStdout ? "stdout" : "stderr", text);
}

void SendEnd(const EventStream& events, const Result<RunRecord>& record) {
  events.Send(record ? "result" : "error",
              record ? record->WithDetails() : ErrorResponse(record.error()).body,
              /*is_last=*/true);
}

// It is looked up first, since the status cannot be taken back.
Handled GetEvents(RunService& runs, const HttpRequest& request, Respond respond) {
  struct Following final : Operation {
    std::unique_ptr<Operation> finding;
    std::unique_ptr<Operation> watch;
  };
  auto following = std::make_unique<Following>();
  const std::string& project = ProjectOf(request).name;
  following->finding =
      runs.Get(project, request.captures[0],
               [&runs, &watch = following->watch, project,
                respond = std::move(respond)](const Result<RunRecord>& record) mutable {
                 if (!record) return respond(std::unexpected(record.error()));
                 const EventStream events;
                 watch = runs.Follow(project, record->id, std::bind_front(SendText, events),
                                     std::bind_front(SendEnd, events));
                 respond(events.Response());
               });
  return following;
}

}  // namespace

void AddRunRoutes(const Door& door, Idempotency& idempotency) {
  const auto runs = std::ref(door.runs());
  door.Add("POST", "/v1/runs", idempotency.Guard(std::bind_front(PostRun, runs)));
  door.Add("POST", "/v1/flows", idempotency.Guard(std::bind_front(PostFlow, runs)));
  door.Add("GET", "/v1/runs", std::bind_front(ListRuns, runs));
  door.Add("GET", "/v1/runs/{}", std::bind_front(GetRun, runs));
  door.Add("GET", "/v1/runs/{}/events", std::bind_front(GetEvents, runs));
  door.Add("POST", "/v1/runs/{}/cancel", std::bind_front(CancelRun, runs));
}

}  // namespace sandlot
