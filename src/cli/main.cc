#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/platform_settings.h"

namespace sandlot {
namespace {

constexpr int kTrouble = 2;  // 1 means that the user's code failed, or that doctor found a gap.

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "sandlot " SANDLOT_VERSION);
    app_.require_subcommand(1)->fallthrough();
    app_.add_option("--config", config_, "A TOML file of settings")->envname("SANDLOT_CONFIG");
    app_.add_option("--data-dir", data_dir_, "Where the daemon keeps its data")->type_name("DIR");
    app_.add_option("--backend", backend_, "Where runs and workspaces get their sandboxes")
        ->transform(
            CLI::IsMember(Names(kBackendNames.begin(), kBackendNames.end()), CLI::ignore_case));
    app_.add_option("--backend-url", backend_url_, "The API of a hosted back end")
        ->type_name("URL");
    app_.add_option("--as", platform_,
                    "Read that product's own settings, and stand in for its sandbox")
        ->envname("SANDLOT_AS")
        ->transform(
            CLI::IsMember(Names(kPlatformNames.begin(), kPlatformNames.end()), CLI::ignore_case));
    AddServe();
    AddRunAndFlow();
    Add(app_, "doctor", "Check each isolation layer on this host", DoctorCommand);
    AddWorkspaces();
    AddVolumes();
    AddMcp();
    AddKeysAndProjects();
    AddSecrets();
    AddImages();
  }

  // The status to exit with, unless there is a command to dispatch.
  std::optional<int> Parse(int argc, char** argv) {
    // CLI11 would take some of a program's arguments for lists or options.
    const std::vector<std::string> words(argv, argv + argc);
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end() &&
        std::find(std::find(words.begin(), dashes, "workspace"), dashes, "exec") != dashes) {
      workspace_.program.assign(dashes + 1, words.end());
      argc = static_cast<int>(dashes - words.begin());
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kTrouble;
    }
    return std::nullopt;
  }

  Result<int> Dispatch() const {
    std::vector<std::string> environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
    Settings settings = TRY(LoadSettings(config_, environment, platform_));
    if (!listen_.empty()) settings.listen = listen_;
    if (!backend_.empty()) UseBackend(settings, backend_);
    if (!backend_url_.empty()) settings.backend_url = backend_url_;
    if (!data_dir_.empty()) settings.storage.directory = data_dir_;
    SetLogLevel(ParseLogLevel(settings.log_level).value_or(LogLevel::kInfo));
    return command_(settings);
  }

 private:
  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& help, auto command,
                const auto&... options) {
    return *parent.add_subcommand(name, help)->callback([this, command, &options...] {
      command_ = [command, &options...](const Settings& settings) {
        return command(settings, options...);
      };
    });
  }

  CLI::App& AddGroup(const std::string& name, const std::string& help) {
    return *app_.add_subcommand(name, help)->require_subcommand(1);
  }

  void AddServe() {
    CLI::App& serve = Add(app_, "serve", "Serve the HTTP API", ServeCommand, greet_);
    serve.add_option("--listen", listen_, "Where to listen")->type_name("HOST:PORT");
    serve.add_flag("--greet", greet_, "Print the address, the key and a first request");
  }

  void AddRunAndFlow() {
    CLI::App& run =
        Add(app_, "run", "Run one file, and print its outputs as JSON", RunCommand, run_);
    CLI::App& flow =
        Add(app_, "flow", "Run a flow, and print its outputs as JSON", FlowCommand, run_);
    run.add_option("FILE", run_.file, "Python with run(inputs), or JavaScript with main")
        ->required();
    flow.add_option("FILE", run_.file, "The flow, as JSON")->required();
    for (CLI::App* command : {&run, &flow}) {
      command
          ->add_option("--input", run_.inputs, "An input; VALUE is @FILE, JSON, or else a string")
          ->type_name("NAME=VALUE")
          ->allow_extra_args(false);
      command->add_option("--out-dir", run_.out_dir, "Where to save the files that the code wrote")
          ->type_name("DIR");
    }
    run.add_option("--output", run_.outputs, "Declare an output")
        ->type_name("NAME=TYPE")
        ->allow_extra_args(false);
    run.add_option("--secret", run_.secrets, "Pass on this environment variable, masked")
        ->type_name("NAME")
        ->allow_extra_args(false);
    run.add_option("--network", run_.network, "Where the code may connect to")
        ->check(CLI::IsMember({"none", "public"}));
    run.add_option("--language", run_.language, "python or javascript");
    run.add_option("--timeout", run_.timeout_seconds, "Seconds of wall time");
  }

  void AddWorkspaces() {
    constexpr const char* kName = "Its id, APP/USER, or APP/USER/CHAT for one of the scope chat";
    CLI::App& group = AddGroup("workspace", "A running daemon's workspaces");
    group.add_option("--url", workspace_.url, "The daemon; by default server.listen")
        ->envname("SANDLOT_URL");
    Add(group, "list", "List them", ListWorkspacesCommand, workspace_)
        .add_option("--app", workspace_.app, "Only this app's");
    CLI::App& exec = Add(group, "exec", "Run a command, and exit as it does",
                         ExecInWorkspaceCommand, workspace_);
    CLI::App& shell = Add(group, "shell", "Open a terminal", WorkspaceShellCommand, workspace_);
    CLI::App& copy = Add(group, "cp", "Copy a file or a directory in or out",
                         CopyWithWorkspaceCommand, workspace_);
    for (CLI::App* command : {&exec, &shell})
      command->add_option("WORKSPACE", workspace_.workspace, kName)->required();
    for (CLI::App* command : {&exec, &shell, &copy})
      command->add_option("--chat", workspace_.chat, "Work in this chat's directory");
    exec.add_option("SCRIPT", workspace_.script, "Or, after --, a program and its arguments");
    exec.add_option("--language", workspace_.language, "shell, python or javascript");
    exec.add_option("--timeout", workspace_.timeout_seconds, "Seconds of wall time");
    exec.add_flag("-i,--stdin", workspace_.has_stdin, "Read stdin to its end, and pass it on");
    copy.add_option("FROM", workspace_.from, "A local path, or WORKSPACE:PATH")->required();
    copy.add_option("TO", workspace_.to, "The other of those")->required();
    for (CLI::App* command : {&Add(group, "stop", "End their processes and keep their disks",
                                   StopWorkspacesCommand, workspace_),
                              &Add(group, "rm", "Delete them with all their files",
                                   RemoveWorkspacesCommand, workspace_)}) {
      command->add_option("WORKSPACE", workspace_.workspaces, kName)->required();
    }
    AddArchiveCommands(group, kName);
  }

  void AddArchiveCommands(CLI::App& workspace, const char* name_help) {
    Add(workspace, "archive", "Pack their files away and free their disks",
        ArchiveWorkspacesCommand, workspace_)
        .add_option("WORKSPACE", workspace_.workspaces, name_help)
        ->required();
    CLI::App& give = Add(workspace, "export", "Write its files as a .tar.zst",
                         ExportWorkspaceCommand, workspace_);
    CLI::App& take =
        Add(workspace, "import", "Add files, overwriting none", ImportWorkspaceCommand, workspace_);
    for (CLI::App* command : {&give, &take})
      command->add_option("WORKSPACE", workspace_.workspace, name_help)->required();
    give.add_option("FILE", workspace_.to, "The archive, or - for stdout")->required();
    take.add_option("--chat", workspace_.chat, "Into this chat's directory");

    CLI::App& merge = Add(workspace, "consolidate", "Merge chats' workspaces into their users'",
                          ConsolidateCommand, workspace_);
    merge.add_flag("--apply", workspace_.is_for_real, "Without this, it only reports");
    merge.add_option("--project", workspace_.project, "Only this project's");
    merge.add_option("--app", workspace_.app, "Only this app's");

    CLI::App& skill = AddGroup("skill", "A running daemon's skills");
    skill.add_option("--url", workspace_.url, "The daemon; by default server.listen")
        ->envname("SANDLOT_URL");
    CLI::App& publish = Add(skill, "publish", "Publish a package, and print NAME@VERSION",
                            PublishSkillCommand, workspace_);
    publish.add_option("--name", workspace_.name, "By default that of its only skill");
    for (CLI::App* command : {&take, &publish}) {
      command->add_option("PATH", workspace_.from, "A directory, a zip, or an export")->required();
      command->add_option("--encoding", workspace_.encoding,
                          "Of a zip's names; by default UTF-8, or else GB18030");
    }
  }

  void AddVolumes() {
    CLI::App& group = AddGroup("volume", "A running daemon's named volumes");
    group.add_option("--url", workspace_.url, "The daemon; by default server.listen")
        ->envname("SANDLOT_URL");
    Add(group, "list", "List them", ListVolumesCommand, workspace_);
    CLI::App& take = Add(group, "import", "Add files, overwriting none; makes it if it is missing",
                         ImportVolumeCommand, workspace_);
    CLI::App& give =
        Add(group, "export", "Write its files as a .tar.zst", ExportVolumeCommand, workspace_);
    CLI::App& remove =
        Add(group, "rm", "Delete it with all its files", RemoveVolumeCommand, workspace_);
    for (CLI::App* command : {&take, &give, &remove})
      command->add_option("NAME", workspace_.name, "The volume")->required();
    take.add_option("PATH", workspace_.from, "A directory, a zip, or an export")->required();
    give.add_option("FILE", workspace_.to, "The archive, or - for stdout")->required();
  }

  void AddMcp() {
    CLI::App& mcp =
        Add(app_, "mcp", "Give an MCP client a workspace, over stdio", McpCommand, mcp_);
    mcp.add_option("--url", mcp_.url, "The daemon; by default server.listen")
        ->envname("SANDLOT_URL");
    mcp.add_option("--app", mcp_.app, "The workspace's app");
    mcp.add_option("--user", mcp_.user, "The workspace's user");
    mcp.add_option("--chat", mcp_.chat, "Work in this chat's directory");
  }

  void AddKeysAndProjects() {
    CLI::App& key = AddGroup("key", "Projects' API keys");
    CLI::App& create =
        Add(key, "create", "Make a key and print it, once", CreateKeyCommand, project_);
    create.add_option("--project", project_.project, "Its project, which is made if it is new");
    create.add_option("--label", project_.name, "A note on what it is for");
    create.add_flag("--aws", project_.is_for_aws,
                    "An access key id and a secret, for the Lambda API");
    Add(key, "list", "List the keys", ListKeysCommand, project_);
    Add(key, "revoke", "Stop a key from working", RevokeKeyCommand, project_)
        .add_option("ID", project_.name, "The key's id, or the key")
        ->required();

    CLI::App& project = AddGroup("project", "Projects and their limits");
    CLI::App& set = Add(project, "set", "Set a project's limits", SetProjectCommand, project_);
    set.add_option("NAME", project_.name, "The project")->required();
    set.add_option("--concurrency", project_.concurrency, "Runs at once; 0 for the default")
        ->check(CLI::Range(0, 10'000));
    set.add_option("--workspaces", project_.workspaces, "Whether it may use workspaces")
        ->transform(CLI::IsMember({"on", "off"}, CLI::ignore_case));
    Add(project, "list", "List the projects", ListProjectsCommand, project_);
  }

  void AddSecrets() {
    CLI::App& secret = AddGroup("secret", "A project's secrets");
    secret.add_option("--project", project_.project, "The project")->capture_default_str();
    for (CLI::App* command :
         {&Add(secret, "set", "Store the value on stdin", SetSecretCommand, project_),
          &Add(secret, "delete", "Delete one", DeleteSecretCommand, project_)}) {
      command->add_option("NAME", project_.name, "Its name, as an environment variable")
          ->required();
    }
    Add(secret, "list", "List their names", ListSecretsCommand, project_);
  }

  void AddImages() {
    CLI::App& image = AddGroup("image", "The guests' root file systems");
    Add(image, "build", "Build the configured image if it is missing; print its path",
        BuildImageCommand, image_);
    Add(image, "list", "List the images", ListImagesCommand, image_);
    Add(image, "export", "Write the configured image as an OCI archive", ExportImageCommand, image_)
        .add_option("FILE", image_.file, "The archive, or - for stdout")
        ->required();
    CLI::App& bring = Add(image, "import", "Read an OCI archive, or one from docker save",
                          ImportImageCommand, image_);
    bring.add_option("FILE", image_.file, "The archive, or - for stdin")->required();
    bring.add_option("--name", image_.name, "For image.name; by default the file's");
    Add(image, "prune", "Remove images that are not in use", PruneImagesCommand, image_)
        .add_flag("--all", image_.all, "Imported ones too");
  }

  CLI::App app_{"Runs untrusted code in kernel sandboxes: single-use runs and lasting workspaces.",
                "sandlot"};
  std::function<Result<int>(const Settings&)> command_;
  std::string config_;
  std::string data_dir_;
  std::string listen_;
  std::string backend_;
  std::string backend_url_;
  std::string platform_;
  bool greet_ = false;
  RunOptions run_;
  ProjectOptions project_;
  WorkspaceCommandOptions workspace_;
  McpCommandOptions mcp_;
  ImageCommandOptions image_;
};

// Otherwise a socket could get one of their numbers, and our logs with it.
void OpenMissingStandardStreams() {
  while (UniqueFd null{::open("/dev/null", O_RDWR)}) {
    if (null.get() > STDERR_FILENO) return;
    null.Release();
  }
}

int Main(int argc, char** argv) {
  OpenMissingStandardStreams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  CommandLine line;
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  const Result<int> status = line.Dispatch();
  FlushLog();
  if (!status) std::cerr << "sandlot: " << status.error().message << '\n';
  return status.value_or(kTrouble);
}

}  // namespace
}  // namespace sandlot

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) { return sandlot::Main(argc, argv); }
