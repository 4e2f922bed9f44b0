#include "api/native/run_routes.h"

#include <fmt/core.h>

#include "api/native/run_json.h"
#include "base/text.h"
#include "flow/flow_run.h"

namespace sandlot {
namespace {

// Turns a service's answer into a response.
template <class T>
auto Answering(Respond respond, const auto& write, unsigned status = 200) {
  return [respond = std::move(respond), write = write, status](const Result<T>& answer) mutable {
    if (!answer) return respond(std::unexpected(answer.error()));
    respond(HttpResponse{.status = status, .body = std::invoke(write, *answer)});
  };
}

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

Result<std::string> OneOf(Parameters& parameters, const std::string& name, std::string_view words) {
  std::string word = AsciiLower(parameters[name]);
  const std::vector<std::string_view> known = Split(words, ' ');
  if (word.empty() || std::ranges::find(known, word) != known.end()) return word;
  return Invalid(fmt::format("{} is {}; it must be one of: {}", name, Quoted(word), words));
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

class EventStream {
 public:
  void Text(ConsoleStream stream, std::string_view text) const {
    if (text.empty()) return;
    const std::string data = JsonWriter().BeginObject().Member("text", text).EndObject().Take();
    body_->Append(Event(stream == ConsoleStream::kStdout ? "stdout" : "stderr", data));
  }

  void End(const RunRecord& record) const {
    // Inputs keep the line breaks that they were sent with, and an event's data is one line.
    std::string data = record.WithDetails();
    std::ranges::replace_if(data, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    body_->Append(Event("result", data), true);
  }

  HttpResponse Response() const {
    return {.headers = {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}},
            .content_type = "text/event-stream; charset=utf-8",
            .live = body_};
  }

 private:
  static std::string Event(std::string_view name, std::string_view data) {
    return fmt::format("event: {}\ndata: {}\n\n", name, data);
  }

  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
};

Handled GetEvents(RunService& runs, const HttpRequest& request, Respond respond) {
  const std::string& project = ProjectOf(request).name;
  const EventStream events;
  if (auto watch = runs.Watch(project, request.captures[0],
                              {.on_text = std::bind_front(&EventStream::Text, events),
                               .on_end = std::bind_front(&EventStream::End, events)})) {
    respond(events.Response());
    return watch;
  }
  return runs.Get(project, request.captures[0],
                  [events, respond = std::move(respond)](const Result<RunRecord>& record) mutable {
                    if (!record) return respond(std::unexpected(record.error()));
                    events.Text(ConsoleStream::kStdout, record->details["stdout"].String());
                    events.Text(ConsoleStream::kStderr, record->details["stderr"].String());
                    events.End(*record);
                    respond(events.Response());
                  });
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
