// `volume list`, `import`, `export` and `rm`.

#include <fmt/core.h>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "channel/agent.h"
#include "cli/daemon_client.h"

namespace sandlot {
namespace {

// If this process is killed, the sandbox goes by itself.
constexpr std::uint64_t kLongestCopySeconds = 86400;

using WorkspaceCommand = Result<int> (*)(const Settings&, const WorkspaceCommandOptions&,
                                         const Output&);

// Runs `command` on a sandbox that has the volume for its /workspace.
Result<int> OnVolume(const Settings& settings, WorkspaceCommandOptions options,
                     const Output& output, bool may_create, WorkspaceCommand command) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  JsonWriter json;
  json.BeginObject().Key("image").BeginObject().Member("uri", "sandlot/").EndObject();
  json.Member("timeout", kLongestCopySeconds).Key("volumes").BeginArray().BeginObject();
  json.Member("mountPath", kVolumePath).Key("pvc").BeginObject().Member("claimName", options.name);
  json.Member("createIfNotExists", may_create).EndObject().EndObject().EndArray().EndObject();
  options.workspace =
      TRY(client.Call({.method = "POST", .url = "/v1/sandboxes", .body = json.Take()}))["id"]
          .String();
  Result<int> status = command(settings, options, output);
  const Result<Json> deleted =
      client.Call({.method = "DELETE", .url = "/v1/sandboxes/" + options.workspace});
  if (!status || deleted) return status;
  Output(false).Report(deleted.error());  // A result is on stdout already.
  return kTrouble;
}

Result<Json> AllVolumes(DaemonClient& client) {
  return TRY(client.Call({.url = "/v1/volumes"}))["volumes"];
}

}  // namespace

Result<int> ListVolumesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                               const Output& output) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  Table table{{"NAME", "LIMIT_MIB", "BACKEND", "CREATED"}};
  std::vector<Json> volumes;
  for (auto items = TRY(AllVolumes(client)).Items(); const auto item = items.Next();) {
    const Json& volume = volumes.emplace_back(item->value);
    table.push_back({volume["name"].String(), std::string(volume["size_mib"].text()),
                     volume["backend"].String(), volume["created_at"].String()});
  }
  return output.Finish(Listing("volumes", volumes), FormatTable(table));
}

Result<int> ImportVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output) {
  TRY(Open(options.from, O_RDONLY));  // Before a volume is made for it.
  return OnVolume(settings, options, output, /*may_create=*/true, ImportWorkspaceCommand);
}

Result<int> ExportVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output) {
  return OnVolume(settings, options, output, /*may_create=*/false, ExportWorkspaceCommand);
}

Result<int> RemoveVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  // The route says nothing of a name that it does not know.
  for (auto items = TRY(AllVolumes(client)).Items(); const auto item = items.Next();) {
    if (item->value["name"].String() != options.name) continue;
    TRY(client.Call({.method = "DELETE", .url = "/v1/volumes/" + PercentEncode(options.name)}));
    return output.Finish(DeletionResult());
  }
  return Fail("there is no volume " + Quoted(options.name), ErrorKind::kNotFound);
}

}  // namespace sandlot
