// The commands that talk to a running daemon.

#include "cli/command_tree.h"

namespace sandlot {
namespace {

constexpr std::string_view kHowToNameAWorkspace =
    "Its id, APP/USER, or APP/USER/CHAT for one of the scope chat";
constexpr std::string_view kWorkspaceRecords = R"({"workspaces": [{"id", "state", ...}]})";
constexpr std::string_view kExportResult = R"({"path", "size"})";
constexpr std::string_view kImportResult = R"({"entries", "bytes", "renamed"})";

Parameter UrlOption(std::string& url) {
  return {.name = "--url",
          .value = "URL",
          .help = "The daemon; by default server.listen",
          .target = &url,
          .variable = "SANDLOT_URL"};
}

Parameter ChatOption(std::string& chat) {
  return {"--chat", "CHAT", "Work in this chat's directory", &chat};
}

Parameter OneWorkspace(WorkspaceCommandOptions& given) {
  return {"WORKSPACE", "", kHowToNameAWorkspace, &given.workspace};
}

Parameter SomeWorkspaces(WorkspaceCommandOptions& given) {
  return {"WORKSPACE", "", kHowToNameAWorkspace, &given.workspaces};
}

Parameter SourcePath(WorkspaceCommandOptions& given) {
  return {"PATH", "", "A directory, a zip, or an export", &given.from};
}

Parameter TargetFile(WorkspaceCommandOptions& given) {
  return {"FILE", "", "The archive, or - for stdout", &given.to};
}

Parameter EncodingOption(WorkspaceCommandOptions& given) {
  return {"--encoding", "NAME", "Of a zip's names; by default UTF-8, or else GB18030",
          &given.encoding};
}

std::vector<Command> CommandsThatUseWorkspaces(WorkspaceCommandOptions& given) {
  return {
      {.name = "list",
       .alias = "ls",
       .summary = "List the workspaces",
       .parameters = {{"--app", "APP", "Only this app's", &given.app}},
       .json = kWorkspaceRecords,
       .examples = {"sandlot workspace list --app demo"},
       .run = Calling(ListWorkspacesCommand, given)},
      {.name = "exec",
       .summary = "Run a command in a workspace, and exit as it does",
       .details = "It creates a workspace that is missing. In place of SCRIPT, give -- and then a "
                  "program with its arguments, which are passed on as they are.",
       .parameters = {OneWorkspace(given),
                      {.name = "SCRIPT",
                       .help = "In quotes, as one argument",
                       .target = &given.script,
                       .may_be_omitted = true},
                      ChatOption(given.chat),
                      {.name = "--language",
                       .value = "NAME",
                       .help = "The script's; by default shell",
                       .target = &given.language,
                       .choices = {"shell", "python", "javascript"},
                       .has_synonyms = true},
                      {"--timeout", "SECONDS", "Wall time", &given.timeout_seconds},
                      {"-i,--stdin", "", "Read stdin to its end, and pass it on",
                       &given.has_stdin}},
       .json = R"({"exit_code", "stdout", "stderr", "error"?, ...}, once it has ended)",
       .examples = {"sandlot workspace exec demo/ann 'date >note && cat note'",
                    "sandlot workspace exec demo/ann -- ls -l",
                    "sandlot workspace exec demo/ann --language python 'print(6 * 7)'"},
       .run = Calling(ExecInWorkspaceCommand, given)},
      {.name = "shell",
       .summary = "Open a terminal in a workspace",
       .details = "It creates a workspace that is missing, and exits as the shell does.",
       .parameters = {OneWorkspace(given), ChatOption(given.chat)},
       .examples = {"sandlot workspace shell demo/ann"},
       .run = Calling(WorkspaceShellCommand, given)},
      {.name = "cp",
       .summary = "Copy a file or a directory into or out of a workspace",
       .details = "Links are left out. Copying in creates a workspace that is missing.",
       .parameters = {{"FROM", "", "A local path, or WORKSPACE:PATH", &given.from},
                      {"TO", "", "The other of those", &given.to},
                      ChatOption(given.chat)},
       .json = R"({"files", "bytes", "left_out": [PATH]})",
       .examples = {"sandlot workspace cp sales.csv demo/ann:",
                    "sandlot workspace cp demo/ann:report ."},
       .run = Calling(CopyWithWorkspaceCommand, given)},
      {.name = "stop",
       .summary = "End workspaces' processes, and keep their disks",
       .parameters = {SomeWorkspaces(given)},
       .json = kWorkspaceRecords,
       .examples = {"sandlot workspace stop demo/ann"},
       .run = Calling(StopWorkspacesCommand, given)},
      {.name = "rm",
       .alias = "delete",
       .summary = "Delete workspaces with all their files",
       .parameters = {SomeWorkspaces(given)},
       .json = kWorkspaceRecords,
       .examples = {"sandlot workspace rm demo/ann demo/bob"},
       .run = Calling(RemoveWorkspacesCommand, given)},
  };
}

std::vector<Command> CommandsThatMoveWorkspaces(WorkspaceCommandOptions& given) {
  return {
      {.name = "archive",
       .summary = "Pack workspaces' files away, and free their disks",
       .details = "Only /workspace is kept. The next use restores it.",
       .parameters = {SomeWorkspaces(given)},
       .json = kWorkspaceRecords,
       .examples = {"sandlot workspace archive demo/ann"},
       .run = Calling(ArchiveWorkspacesCommand, given)},
      {.name = "export",
       .summary = "Write a workspace's files as a .tar.zst, and check it",
       .parameters = {OneWorkspace(given), TargetFile(given)},
       .json = kExportResult,
       .examples = {"sandlot workspace export demo/ann ann.tar.zst"},
       .run = Calling(ExportWorkspaceCommand, given)},
      {.name = "import",
       .summary = "Add files to a workspace, overwriting none",
       .details = "It creates a workspace that is missing. A file whose name is taken gets a "
                  "number.",
       .parameters = {OneWorkspace(given), SourcePath(given), ChatOption(given.chat),
                      EncodingOption(given)},
       .json = kImportResult,
       .examples = {"sandlot workspace import demo/bob ann.tar.zst"},
       .run = Calling(ImportWorkspaceCommand, given)},
      {.name = "consolidate",
       .summary = "Merge chats' workspaces into their users'",
       .details = "It prints a report as JSON, and exits with 1 if that has failures. Its key is "
                  "SANDLOT_ROOT_KEY, or else the root key in the data directory.",
       .parameters = {{"--apply", "", "Without this, it only reports", &given.is_for_real},
                      {"--project", "NAME", "Only this project's", &given.project},
                      {"--app", "APP", "Only this app's", &given.app}},
       .json = R"({"status", "sources", "merged", "failures", ...})",
       .examples = {"sandlot workspace consolidate --app demo --apply"},
       .run = Calling(ConsolidateCommand, given)},
  };
}

}  // namespace

Command WorkspaceGroup(WorkspaceCommandOptions& options) {
  Command group{.name = "workspace",
                .summary = "Use a running daemon's workspaces",
                .details =
                    "A workspace belongs to one user of one app. Both names are yours to "
                    "choose. The key is SANDLOT_API_KEY, or else the one in the data directory.",
                .parameters = {UrlOption(options.url)},
                .commands = CommandsThatUseWorkspaces(options)};
  for (Command& command : CommandsThatMoveWorkspaces(options))
    group.commands.push_back(std::move(command));
  return group;
}

Command VolumeGroup(WorkspaceCommandOptions& options) {
  const Parameter name{"NAME", "", "The volume", &options.name};
  return {.name = "volume",
          .summary = "Manage a running daemon's named volumes",
          .details = "Sandboxes that are made through OpenSandbox's API can mount these.",
          .parameters = {UrlOption(options.url)},
          .commands = {
              {.name = "list",
               .alias = "ls",
               .summary = "List the volumes",
               .json = R"({"volumes": [{"name", "size_mib", "backend", "created_at"}]})",
               .examples = {"sandlot volume list"},
               .run = Calling(ListVolumesCommand, options)},
              {.name = "import",
               .summary = "Add files to a volume, overwriting none",
               .details = "It creates a volume that is missing.",
               .parameters = {name, SourcePath(options), EncodingOption(options)},
               .json = kImportResult,
               .examples = {"sandlot volume import notes ./notes"},
               .run = Calling(ImportVolumeCommand, options)},
              {.name = "export",
               .summary = "Write a volume's files as a .tar.zst",
               .parameters = {name, TargetFile(options)},
               .json = kExportResult,
               .examples = {"sandlot volume export notes notes.tar.zst"},
               .run = Calling(ExportVolumeCommand, options)},
              {.name = "rm",
               .alias = "delete",
               .summary = "Delete a volume with all its files",
               .parameters = {name},
               .json = R"({"deleted"})",
               .examples = {"sandlot volume rm notes"},
               .run = Calling(RemoveVolumeCommand, options)},
          }};
}

Command SkillGroup(WorkspaceCommandOptions& options) {
  return {
      .name = "skill",
      .summary = "Publish skills to a running daemon",
      .parameters = {UrlOption(options.url)},
      .commands = {
          {.name = "publish",
           .summary = "Publish a package of skills, and print NAME@VERSION",
           .details = "Each skill in it is a folder with a SKILL.md.",
           .parameters = {SourcePath(options),
                          {"--name", "NAME", "By default that of its only skill", &options.name},
                          EncodingOption(options)},
           .json = R"({"name", "version", "skills", ...})",
           .examples = {"sandlot skill publish ./notes"},
           .run = Calling(PublishSkillCommand, options)},
      }};
}

Command McpBridge(McpCommandOptions& options) {
  return {.name = "mcp",
          .summary = "Give an MCP client a workspace, over stdio",
          .details =
              "The client starts this, and it passes each message on to a running daemon. "
              "It exits with 1 if any could not be delivered.",
          .parameters = {UrlOption(options.url),
                         {"--app", "APP", R"(The workspace's app; by default "mcp")", &options.app},
                         {"--user", "USER", R"(Its user; by default "default")", &options.user},
                         ChatOption(options.chat)},
          .examples = {"sandlot mcp --app demo --user ann"},
          .run = [&options](const Settings& settings, const Output&) {
            return McpCommand(settings, options);
          }};
}

}  // namespace sandlot
