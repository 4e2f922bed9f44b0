#include <fmt/core.h>

#include <algorithm>

#include "api/ide/methods.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot::ide {
namespace {

constexpr std::uint64_t kUsualTimeoutMs = 30'000;
constexpr std::size_t kKeptOutput = 1 << 20;

RpcStarted Change(RpcCall& call, std::string_view name, JsonWriter& members) {
  return AwaitResult(TRY(call.sandbox.Call(name, members)), [&call](const Result<Json>& result) {
    call.reply.Finish(result ? Json::FromTrustedText(R"({"success":true})") : result);
  });
}

// Debian's profile sets a PATH of its own, which may lack the image's Node.
std::string InLoginShell(const std::string& command) {
  return "OWN_PATH=$PATH exec sh -lc " +
         ShellQuoted("PATH=$OWN_PATH:$PATH; unset OWN_PATH; " + command);
}

struct CommandOutput {
  std::string out;
  std::string err;
};

Json DescribeCommand(const Json& record, CommandOutput output, std::uint64_t timeout_ms) {
  const std::string cause = record["error"]["kind"].String();
  if (cause == "timeout") {
    if (!output.err.empty() && !output.err.ends_with('\n')) output.err += '\n';
    output.err += fmt::format("Command timed out after {}ms", timeout_ms);
  }
  const bool was_killed = cause == "timeout" || cause == "killed" || cause == "memory";
  JsonWriter json;
  json.BeginObject().Member(
      "exitCode", was_killed ? -1 : ParseNumber<int>(record["exit_code"].text()).value_or(-1));
  json.Member("stdout", ToUtf8(output.out)).Member("stderr", ToUtf8(output.err));
  return json.EndObject().TakeJson();
}

}  // namespace

RpcStarted MakeDirectory(RpcCall& call) {
  const std::string path = TRY(call.Path());
  return Change(call, "mkdir", JsonWriter().BeginObject().Member("path", path));
}

RpcStarted DeleteEntry(RpcCall& call) {
  const std::string path = TRY(call.Path());
  return Change(call, "delete",
                JsonWriter().BeginObject().Member("path", path).Member("recursive", true));
}

RpcStarted MoveEntry(RpcCall& call) {
  JsonWriter members;
  members.BeginObject().Member("from", TRY(call.Path("from"))).Member("to", TRY(call.Path("to")));
  return Change(call, "move", members.Member("overwrite", true));
}

RpcStarted RunCommand(RpcCall& call) {
  const std::string command = call.params["command"].String();
  if (Trim(command).empty()) return Invalid("command must be a string that is not empty");
  const std::uint64_t timeout_ms = TRY(call.Count("timeoutMs", kUsualTimeoutMs));
  const Seconds timeout =
      std::clamp<Seconds>(Milliseconds(timeout_ms), Milliseconds(1), kLongestCommand);
  JsonWriter members;
  members.BeginObject().Member("command", InLoginShell(command));
  members.Member("directory", call.sandbox.directory()).Member("timeout_seconds", timeout.count());
  // Streamed, since a command's record has the end of its output and we want the start.
  std::unique_ptr<Stream> stream = TRY(call.sandbox.Call("exec", members.Member("stream", true)));
  auto running = std::make_unique<Staged>();
  const auto output = std::make_shared<CommandOutput>();
  const auto on_result = [&call, &stage = running->stage, output,
                          timeout_ms](const Result<Json>& record) {
    if (!record) return call.reply.Finish(record);
    stage = call.sandbox.context().workers.Run(
        [=] { return DescribeCommand(*record, std::move(*output), timeout_ms); },
        [&call](const Json& result) { call.reply.Finish(result); });
  };
  stream->Listen({.on_part =
                      [output](Part part, std::string_view bytes) {
                        std::string& kept = part == Part::kErrorData ? output->err : output->out;
                        kept += bytes.substr(0, kKeptOutput - kept.size());
                      },
                  .on_result = on_result});
  running->stage = std::move(stream);
  return running;
}

}  // namespace sandlot::ide
