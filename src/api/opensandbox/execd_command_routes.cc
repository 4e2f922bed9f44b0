#include <fmt/core.h>

#include "api/opensandbox/command_events.h"
#include "api/opensandbox/sandbox_door.h"
#include "api/provider/requests.h"
#include "api/provider/wide_calls.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kLongestTimeout = 1ULL << 40U;  // In milliseconds.
constexpr MiB kLargestLogReply{8};

// What the agent does not find is not the sandbox.
auto IfMissing(unsigned status, std::string_view code) {
  return [status, code](const Error& error) {
    return error.kind == ErrorKind::kNotFound ? SandboxRefusal(status, code, error.message)
                                              : RefuseInSandbox(error);
  };
}

HttpResponse RefuseInSession(const Error& error) {
  if (error.kind == ErrorKind::kConflict)
    return SandboxRefusal(409, "RUNTIME_ERROR", error.message);
  return IfMissing(404, "CONTEXT_NOT_FOUND")(error);
}

Handled AwaitCall(SandboxDoor& door, const HttpRequest& request, const Json& call, Respond respond,
                  std::function<HttpResponse(const Error&)> refuse,
                  std::function<std::string(const Json&)> write = nullptr) {
  return AwaitResult(
      TRY(door.Call(request, call)),
      [respond = std::move(respond), refuse = std::move(refuse),
       write = std::move(write)](const Result<Json>& result) mutable {
        if (!result) return respond(refuse(result.error()));
        respond(write ? HttpResponse{.body = write(*result)} : HttpResponse{.content_type = ""});
      });
}

// Leaves the object open.
Result<JsonWriter> BeginExec(const Json& body, const std::string& script,
                             std::uint64_t kept_bytes) {
  if (Trim(script).empty()) return Invalid("command is missing");
  const Milliseconds timeout(TRY(CountOf(body, "timeout", kLongestTimeout)).value_or(0));
  JsonWriter call = BeginCommandCall(script, timeout, kept_bytes);
  call.Member("directory", TRY(TextOf(body, "cwd"))).Member("expands", true);
  call.Member("outlives_caller", true);
  return call;
}

Handled RunCommand(SandboxDoor& door, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeBody(request));
  const bool is_background =
      TRY(MemberOf(body, "background", Json::Kind::kBoolean)).text() == "true";
  const std::uint64_t kept =
      is_background ? door.workspaces().context().options.output_kib << 10U : 0;
  JsonWriter call = TRY(BeginExec(body, TRY(TextOf(body, "command")), kept));
  call.Member(is_background ? "background" : "stream", true).Member("merges_output", is_background);
  call.Key("environment")
      .Object(TRY(ParseEnvironment(TRY(MemberOf(body, "envs", Json::Kind::kObject)))));
  const std::optional<std::uint64_t> uid = TRY(CountOf(body, "uid", UINT16_MAX));
  const std::optional<std::uint64_t> gid = TRY(CountOf(body, "gid", UINT16_MAX));
  if (gid && !uid) return Invalid("gid needs uid");
  if (uid) call.Member("uid", *uid);
  if (gid) call.Member("gid", *gid);
  std::unique_ptr<Stream> stream = TRY(door.Call(request, TRY(EndCall(call))));
  return RespondWithCommandEvents(door.loop(), std::move(stream), std::move(respond),
                                  RefuseInSandbox);
}

// An id that could be nobody's is only unknown.
std::string CheckedName(const std::string& id) {
  return IsPlainName(id, "-_", 100) ? id : "unknown";
}

JsonWriter BeginCallOn(std::string_view name, const std::string& id) {
  JsonWriter call;
  call.BeginObject().Member("call", name).Member("id", CheckedName(id));
  return call;
}

Handled Interrupt(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const std::string id = QueryValue(request, "id");
  if (id.empty()) return Reply(respond, SandboxRefusal(400, "MISSING_QUERY", "id is missing"));
  const Json call = BeginCallOn("kill", id).Member("interrupts", true).EndObject().TakeJson();
  return AwaitCall(door, request, call, std::move(respond), [](const Error& error) {
    return SandboxRefusal(500, "RUNTIME_ERROR", error.message);
  });
}

std::string DescribeStatus(const Json& record) {
  const bool is_running = record["status"].String() == "running";
  const std::string start = record["started_at"].String();
  JsonWriter json;
  json.BeginObject().Member("id", record["id"]).Member("content", record["command"]);
  json.Member("running", is_running).Member("started_at", start);
  if (!is_running) {
    const Milliseconds time(ParseNumber<double>(record["wall_ms"].text()).value_or(0));
    json.Member("exit_code", ExecdExitCode(record));
    json.Member("finished_at",
                FormatTime(Later(ParseTime(start).value_or(Now()),
                                 std::clamp(time, {}, Milliseconds(kLongestTimeout)))));
    if (ExecdExitCode(record) != 0) json.Member("error", DescribeExit(record));
  }
  return json.EndObject().Take();
}

Handled GetStatus(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const Json call = BeginCallOn("command", request.captures[1]).EndObject().TakeJson();
  return AwaitCall(door, request, call, std::move(respond), IfMissing(404, "INVALID_REQUEST_BODY"),
                   DescribeStatus);
}

Handled GetLog(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const std::uint64_t cursor = TRY(QueryCount(request, "cursor", 0));
  std::unique_ptr<Stream> stream =
      TRY(door.Call(request, BeginCallOn("log", request.captures[1]).EndObject().TakeJson()));
  const auto text = std::make_shared<std::string>();
  const auto answer = std::make_shared<Respond>(std::move(respond));
  const auto choose = [&log = *stream, cursor](const Json& file) {
    const std::uint64_t size = ParseNumber<std::uint64_t>(file["size"].text()).value_or(0);
    JsonWriter range;
    range.BeginObject().Member("offset", std::min(cursor, size));
    range.Member("size", std::min(size - std::min(cursor, size), kLargestLogReply.bytes()));
    log.Note(range.EndObject().TakeJson());
  };
  const auto finish = [text, answer, cursor](const Result<Json>& result) {
    if (!result) return (*answer)(IfMissing(400, "INVALID_REQUEST_BODY")(result.error()));
    // The rest of a character comes with the next call.
    text->resize(SizeOfWholeCharacters(*text));
    const std::string next = std::to_string(cursor + text->size());
    (*answer)(HttpResponse{
        .body = std::move(*text),
        .headers = {{"EXECD-COMMANDS-TAIL-CURSOR", next}, {"X-Content-Type-Options", "nosniff"}},
        .content_type = "text/plain; charset=utf-8"});
  };
  stream->Listen({.on_part =
                      [text](Part, std::string_view bytes) {
                        *text += bytes.substr(0, kLargestLogReply.bytes() - text->size());
                      },
                  .on_note = choose,
                  .on_result = finish});
  return stream;
}

// A session is a named shell, which its first command brings into being.
Handled CreateSession(SandboxDoor& door, HttpRequest request, Respond respond) {
  const std::string id = NewId("session_");
  JsonWriter call = TRY(BeginExec(TRY(TakeBody(request)), ":", 0));
  return AwaitCall(door, request, TRY(EndCall(call.Member("shell", id))), std::move(respond),
                   RefuseInSandbox, [id](const Json&) {
                     return JsonWriter().BeginObject().Member("session_id", id).EndObject().Take();
                   });
}

Handled RunInSession(SandboxDoor& door, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeBody(request));
  JsonWriter call = TRY(BeginExec(body, TRY(TextOf(body, "command")), 0));
  call.Member("shell", CheckedName(request.captures[1])).Member("shell_exists", true);
  call.Member("stream", true).Member("merges_output", true);
  std::unique_ptr<Stream> stream = TRY(door.Call(request, TRY(EndCall(call))));
  return RespondWithCommandEvents(door.loop(), std::move(stream), std::move(respond),
                                  RefuseInSession);
}

Handled DeleteSession(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  JsonWriter call;
  call.BeginObject()
      .Member("call", "forget_shell")
      .Member("shell", CheckedName(request.captures[1]));
  return AwaitCall(door, request, call.Member("shell_exists", true).EndObject().TakeJson(),
                   std::move(respond), RefuseInSession);
}

}  // namespace

void AddExecdCommandRoutes(SandboxDoor& door) {
  door.AddExecd("POST", "/command", RunCommand);
  door.AddExecd("DELETE", "/command", Interrupt);
  door.AddExecd("GET", "/command/status/{}", GetStatus);
  door.AddExecd("GET", "/command/{}/logs", GetLog);
  door.AddExecd("POST", "/session", CreateSession);
  door.AddExecd("POST", "/session/{}/run", RunInSession);
  door.AddExecd("DELETE", "/session/{}", DeleteSession);
}

}  // namespace sandlot
