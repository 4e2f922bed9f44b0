#include "agent/tools.h"

#include <fmt/core.h>

#include <csignal>

#include "agent/incoming.h"
#include "archive/tree.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kReportBytes = 8192;
constexpr int kPipeBytes = 1 << 20;

Result<Json> Pack() {
  ::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, kPipeBytes);
  const auto write = [](std::string_view bytes) {
    return WriteAll(STDOUT_FILENO, bytes, "the archive");
  };
  const ArchiveTotals totals = TRY(PackTree(
      std::string(kVolumePath), write, ::geteuid() == 0 ? Locked::kFail : Locked::kOpenMeanwhile));
  return JsonWriter()
      .BeginObject()
      .Member("entries", totals.entries)
      .Member("bytes", totals.bytes)
      .EndObject()
      .TakeJson();
}

Result<Json> Unpack(const Json& request) {
  ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, kPipeBytes);
  return ReceiveTree(request, SourceOf(STDIN_FILENO));
}

Result<Json> OutcomeOf(const Command& tool) {
  const Json record = tool.Describe();
  Json report = Json::Parse(tool.output(Part::kErrorData).Text(), 4).value_or(Json());
  if (record["exit_code"].text() == "0") return report;
  if (report.is(Json::Kind::kObject))
    return Fail(report["message"].String(), static_cast<ErrorKind>(NumberOf<int>(report["kind"])));
  return Fail(fmt::format("the archiver ended with {}: {}{}", record["exit_code"].text(),
                          record["error"]["message"].String(), record["stderr"].String()));
}

}  // namespace

Call ToolCall(Agent& agent, Commands& commands, const Json& request, Stream& stream) {
  const bool unpacks = request["call"].String() == "unpack";
  JsonWriter tool;
  tool.BeginObject().Splice(request).Member("base", BaseOf(agent, request)).EndObject();
  JsonWriter job;
  job.BeginObject()
      .Member("tool", tool.TakeJson())
      .Member("stdin", unpacks)
      .Member("output_bytes", kReportBytes);
  const std::shared_ptr<Command> started = TRY(commands.StartUnlisted(job.EndObject().TakeJson()));
  Command& command = *started;
  const auto on_input = [&](Part part, std::string_view bytes) {
    part == Part::kEnd ? command.EndInput() : command.WriteInput(bytes);
    if (command.is_input_full()) stream.Pause();
  };
  stream.Listen({.on_part = on_input, .on_room = [&] { command.ReadOutput(); }});
  // If the caller leaves, the command's pipes close, and the tool fails and cleans up by itself.
  return Attach(started, {.stream = &stream,
                          .on_finished = [&] { stream.Finish(OutcomeOf(command)); },
                          .on_input_taken = [&] { stream.Resume(); }});
}

int RunTool(const Json& request) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const Result<Json> result = request["call"].String() == "pack" ? Pack() : Unpack(request);
  JsonWriter json;
  json.BeginObject();
  if (result) {
    json.Splice(*result);
  } else {
    const bool is_full =
        result.error().kind == ErrorKind::kStorageFull && !result.error().message.ends_with(')');
    json.Member("kind", int{std::to_underlying(result.error().kind)});
    json.Member("message", ToUtf8(result.error().message) + (is_full ? " (limits.disk_mib)" : ""));
  }
  return WriteAll(STDERR_FILENO, json.EndObject().Take(), "") && result ? 0 : 1;
}

}  // namespace sandlot::agent
