// `workspace list`, `exec`, `stop` and `rm`.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "cli/daemon_client.h"

namespace sandlot {
namespace {

using IfMissing = DaemonClient::IfMissing;

Result<> PrintOutput(const std::string& event, const Json& data) {
  return WriteAll(event == "stderr" ? STDERR_FILENO : STDOUT_FILENO, data["text"].String(),
                  "the output");
}

WorkspaceCall Requesting(const char* method, const char* action) {
  return [method, action](DaemonClient& client, const std::string&, const std::string& route) {
    return client.Call({.method = method, .url = route + action});
  };
}

}  // namespace

Result<int> ListWorkspacesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& output) {
  Table table{{"ID", "APP", "USER", "CHAT", "STATE", "USED"}};
  std::vector<Json> records;
  TRY(TRY(DaemonClient::For(settings, options))
          .List("app=" + PercentEncode(options.app), [&](const Json& workspace) {
            records.push_back(workspace);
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
  return output.Finish(Listing("workspaces", records), FormatTable(table));
}

Result<int> ExecInWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output) {
  if (options.script.empty() == options.program.empty())
    return Invalid("after the workspace, give either a script, or -- and a program");
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  std::string command = options.script;
  for (const std::string& word : options.program) command += ShellQuoted(word) + " ";
  const std::string input = options.has_stdin ? TRY(ReadAll(STDIN_FILENO, "stdin")) : "";
  if (!IsUtf8(command) || !IsUtf8(input))
    return Invalid("the command and stdin must be UTF-8; use `workspace cp` for other bytes");
  JsonWriter json;
  json.BeginObject()
      .Member("command", command)
      .Member("chat", options.chat)
      .Member("stream", !output.is_json());
  json.Member("language", options.language).Member("stdin", input);
  if (options.timeout_seconds) json.Member("timeout_seconds", *options.timeout_seconds);
  const std::string route = TRY(client.RouteOf(options.workspace, IfMissing::kCreate));
  ClientRequest request{.method = "POST", .url = route + "/exec", .body = json.EndObject().Take()};
  const Json result = TRY(output.is_json() ? client.Call(std::move(request))
                                           : client.CallForEvents(std::move(request), PrintOutput));
  if (const std::string why = result["error"]["message"].String(); !why.empty())
    fmt::print(stderr, "sandlot: {}\n", why);
  return output.Finish(result, "",
                       ParseNumber<int>(result["exit_code"].text()).value_or(kWorkFailed));
}

Result<int> StopWorkspacesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& output) {
  return ForEachWorkspace(settings, options, output, Requesting("POST", "/stop"));
}

Result<int> RemoveWorkspacesCommand(const Settings& settings,
                                    const WorkspaceCommandOptions& options, const Output& output) {
  return ForEachWorkspace(settings, options, output, Requesting("DELETE", ""));
}

}  // namespace sandlot
