// `workspace list`, `exec`, `stop` and `rm`.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "cli/daemon_client.h"
#include "cli/table.h"

namespace sandlot {
namespace {

using IfMissing = DaemonClient::IfMissing;

Result<> PrintOutput(const std::string& event, const Json& data) {
  return WriteAll(event == "stderr" ? STDERR_FILENO : STDOUT_FILENO, data["text"].String(),
                  "the output");
}

Result<int> ForEach(const Settings& settings, const WorkspaceCommandOptions& options,
                    const std::string& method, std::string_view action) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  for (const std::string& name : options.workspaces) {
    const std::string route = TRY(client.RouteOf(name, IfMissing::kFail));
    const Json workspace = TRY(client.Call({.method = method, .url = route + std::string(action)}));
    fmt::print("{} {}\n", workspace["id"].String(), workspace["state"].String());
  }
  return 0;
}

}  // namespace

Result<int> ListWorkspacesCommand(const Settings& settings,
                                  const WorkspaceCommandOptions& options) {
  Table table{{"ID", "APP", "USER", "CHAT", "STATE", "USED"}};
  TRY(TRY(DaemonClient::For(settings, options))
          .List("app=" + PercentEncode(options.app), [&](const Json& workspace) {
            std::string state = workspace["state"].String();
            if (const std::string why = workspace["last_stop"]["reason"].String();
                state == "stopped" && !why.empty()) {
              state += fmt::format(" ({})", why);
            }
            const std::string chat = workspace["chat"].String();
            const std::string skill = workspace["skill"].String();
            table.push_back({workspace["id"].String(),
                             skill.empty() ? workspace["app"].String() : "(skill)",
                             workspace["user"].String() + skill, chat.empty() ? "-" : chat, state,
                             workspace["used_at"].String()});
          }));
  PrintTable(table);
  return 0;
}

Result<int> ExecInWorkspaceCommand(const Settings& settings,
                                   const WorkspaceCommandOptions& options) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  if (options.script.empty() == options.program.empty())
    return Invalid("give either a script, or -- and a program");
  std::string command = options.script;
  for (const std::string& word : options.program) command += ShellQuoted(word) + " ";
  const std::string input = options.has_stdin ? TRY(ReadAll(STDIN_FILENO, "stdin")) : "";
  if (!IsUtf8(command) || !IsUtf8(input))
    return Invalid("the command and stdin must be UTF-8; use `workspace cp` for other bytes");
  JsonWriter json;
  json.BeginObject().Member("command", command).Member("chat", options.chat).Member("stream", true);
  json.Member("language", options.language).Member("stdin", input);
  if (options.timeout_seconds) json.Member("timeout_seconds", *options.timeout_seconds);
  const std::string route = TRY(client.RouteOf(options.workspace, IfMissing::kCreate));
  const Json result = TRY(client.CallForEvents(
      {.method = "POST", .url = route + "/exec", .body = json.EndObject().Take()}, PrintOutput));
  if (const std::string why = result["error"]["message"].String(); !why.empty())
    fmt::print(stderr, "sandlot: {}\n", why);
  return ParseNumber<int>(result["exit_code"].text()).value_or(1);
}

Result<int> StopWorkspacesCommand(const Settings& settings,
                                  const WorkspaceCommandOptions& options) {
  return ForEach(settings, options, "POST", "/stop");
}

Result<int> RemoveWorkspacesCommand(const Settings& settings,
                                    const WorkspaceCommandOptions& options) {
  return ForEach(settings, options, "DELETE", "");
}

}  // namespace sandlot
