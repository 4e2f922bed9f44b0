// The root, and the commands that belong to no group.

#include "cli/command_tree.h"

#include "cli/completion.h"
#include "cli/help.h"
#include "cli/man_page.h"
#include "cli/platform_settings.h"

namespace sandlot {
namespace {

std::vector<Parameter> CommonOptions(Arguments& given) {
  return {
      {.name = "--config",
       .value = "FILE",
       .help = "Settings, in TOML. By default /etc/sandlot/sandlot.toml for root, and else "
               "~/.config/sandlot/sandlot.toml, if it exists",
       .target = &given.config,
       .variable = "SANDLOT_CONFIG"},
      {"--data-dir", "DIR", "Where the daemon keeps its data and its keys", &given.data_dir},
      {.name = "--backend",
       .value = "NAME",
       .help = "Where runs and workspaces get their sandboxes",
       .target = &given.backend,
       .choices = {kBackendNames.begin(), kBackendNames.end()}},
      {"--backend-url", "URL", "The API of a hosted back end", &given.backend_url},
      {.name = "--as",
       .value = "PRODUCT",
       .help = "Read that product's own settings, and stand in for its sandbox",
       .target = &given.platform,
       .choices = {kPlatformNames.begin(), kPlatformNames.end()},
       .variable = "SANDLOT_AS"},
      {"--json", "", "Print the result, or the error, as one line of JSON", &given.json},
      {"-h,--help", "", "Print a command's help", &given.help},
      {"--version", "", "Print the version", &given.version},
  };
}

Command ServeSpec(Arguments& given) {
  return {.name = "serve",
          .summary = "Start the daemon",
          .details =
              "It serves the HTTP API until SIGTERM or SIGINT, and logs JSON on stderr. The "
              "first start builds the guest image. The API key is SANDLOT_API_KEY, or else is "
              "generated and kept as api-key in the data directory.",
          .parameters = {{"--listen", "HOST:PORT", "Where to listen; by default 127.0.0.1:7263",
                          &given.listen},
                         {"--greet", "", "Print the address, the key and a first request",
                          &given.greet}},
          .examples = {"sandlot serve --greet",
                       "sandlot serve --listen 0.0.0.0:7263 --data-dir /srv/sandlot"},
          .run = [&given](const Settings& settings, const Output&) {
            return ServeCommand(settings, given.greet);
          }};
}

Parameter InputOption(RunOptions& run) {
  return {"--input", "NAME=VALUE",
          R"(An input. @PATH is a file, valid JSON is read as JSON, and all else is a string. )"
          R"(Write 'zip="10115"' to keep such text a string)",
          &run.inputs};
}

Command RunSpec(RunOptions& run) {
  return {
      .name = "run",
      .summary = "Run one file in a sandbox, with no daemon",
      .details =
          "The outputs go to stdout as JSON. What the code printed, and any error, go to "
          "stderr. A failed run exits with 1.",
      .parameters =
          {{"FILE", "", "Python that defines run(inputs), or JavaScript that defines main",
            &run.file},
           InputOption(run),
           {"--output", "NAME=TYPE",
            R"(Declare an output. One of the type file is printed as {"name", "size", "path"})",
            &run.outputs},
           {"--out-dir", "DIR", "Save the files that the code wrote, over any of the same name",
            &run.out_dir},
           {"--secret", "NAME", "Pass on this variable of your environment, masked", &run.secrets},
           {"--network",
            "POLICY",
            "What the code may reach; public needs network.enabled",
            &run.network,
            {"none", "public"}},
           {.name = "--language",
            .value = "NAME",
            .help = "For a file that is not named .py, .js, .mjs or .cjs",
            .target = &run.language,
            .choices = {"python", "javascript"},
            .has_synonyms = true},
           {"--timeout", "SECONDS", "Wall time", &run.timeout_seconds}},
      .json =
          R"({"status", "outputs"?, "files"?, "error"?, "stdout", "stderr", "truncated", "usage"})",
      .examples = {"sandlot run step.py --input n=42",
                   "sandlot run clean.py --input sheet=@sales.xlsx --out-dir out"},
      .run = Calling(RunCommand, run)};
}

Command FlowSpec(RunOptions& run) {
  return {.name = "flow",
          .summary = "Run several steps that feed each other, with no daemon",
          .details =
              "The outputs of the nodes that succeeded go to stdout as JSON. It exits with 1 "
              "unless all did.",
          .parameters = {{"FILE", "", "The flow, as JSON", &run.file},
                         InputOption(run),
                         {"--out-dir", "DIR", "Save each node's files in DIR/NODE", &run.out_dir}},
          .json = R"({"status", "nodes": {ID: {"status", "attempts", what `run` prints}}})",
          .examples = {"sandlot flow flow.json --input sales=@sales.csv --out-dir out"},
          .run = Calling(FlowCommand, run)};
}

Command DoctorSpec() {
  return {.name = "doctor",
          .summary = "Check this host, and say how to fix what it lacks",
          .details =
              "It tries each isolation layer, both languages, the stores and a workspace, "
              "and exits with 1 if any is missing.",
          .json = R"({"healthy", "checks": [{"name", "status", "finding", "fix"?}]})",
          .examples = {"sandlot doctor", "sandlot doctor --backend docker"},
          .run = DoctorCommand};
}

Command ConfigSpec() {
  return {.name = "config",
          .summary = "Check the settings, and print them all",
          .details =
              "These are the defaults with the file, the environment and the options over "
              "them, as a daemon that was started here would have them. Keys and passwords "
              "are shown as ***.",
          .json = "{NAME: VALUE}",
          .examples = {"sandlot config", "sandlot config --config new.toml >/dev/null"},
          .run = ConfigCommand};
}

Command HelpSpec(Arguments& given) {
  return {.name = "help",
          .summary = "Print a command's help",
          .parameters = {{.name = "COMMAND",
                          .help = "Its words",
                          .target = &given.topic,
                          .may_be_omitted = true}},
          .examples = {"sandlot help workspace exec"},
          .describe = [&given](const Command& root) -> Result<std::string> {
            return HelpFor(TRY(FindCommand(root, given.topic)));
          }};
}

Command ManualSpec() {
  return {.name = "manual",
          .summary = "Print the man page, which has every command's help",
          .examples = {"sandlot manual | man -l -"},
          .describe = ManPage};
}

Command CompletionSpec(Arguments& given) {
  return {.name = "completion",
          .summary = "Print the script that makes Tab work in a shell",
          .parameters = {{"SHELL", "", "Yours", &given.shell, {"bash", "zsh"}}},
          .examples = {"sandlot completion bash >>~/.bashrc"},
          .describe = [&given](const Command&) { return CompletionScript(given.shell); }};
}

}  // namespace

Command CommandTree(Arguments& arguments) {
  return {.name = "sandlot",
          .summary = "Run untrusted code in kernel sandboxes",
          .details =
              "A run calls one Python or JavaScript function in a sandbox that is used "
              "once. A workspace is an agent's lasting Linux computer. Results go to "
              "stdout; progress and errors go to stderr.",
          .parameters = CommonOptions(arguments),
          .examples = {"sandlot serve --greet", "sandlot run step.py --input n=42",
                       "sandlot workspace shell demo/ann"},
          .commands = {ServeSpec(arguments), RunSpec(arguments.run), FlowSpec(arguments.run),
                       WorkspaceGroup(arguments.workspace), VolumeGroup(arguments.workspace),
                       SkillGroup(arguments.workspace), McpBridge(arguments.mcp),
                       KeyGroup(arguments.project), ProjectGroup(arguments.project),
                       SecretGroup(arguments.project), ImageGroup(arguments.image),
                       BackupSpec(arguments.backup), RestoreSpec(arguments.backup), DoctorSpec(),
                       ConfigSpec(), HelpSpec(arguments), ManualSpec(), CompletionSpec(arguments)}};
}

}  // namespace sandlot
