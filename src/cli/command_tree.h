// Every command of `sandlot`, with its parameters, its help and what it calls.
#pragma once

#include "cli/command_spec.h"
#include "cli/commands.h"

namespace sandlot {

// Where the parser puts what it has read.
struct Arguments {
  std::string config;
  std::string data_dir;
  std::string listen;
  std::string backend;
  std::string backend_url;
  std::string platform;
  std::string shell;
  std::vector<std::string> topic;
  bool greet = false;
  bool json = false;
  bool help = false;
  bool version = false;
  RunOptions run;
  ProjectOptions project;
  WorkspaceCommandOptions workspace;
  McpCommandOptions mcp;
  ImageCommandOptions image;
  BackupOptions backup;
};

// These point into `arguments`. The first has all the others in it.
Command CommandTree(Arguments& arguments);

Command WorkspaceGroup(WorkspaceCommandOptions& options);
Command VolumeGroup(WorkspaceCommandOptions& options);
Command SkillGroup(WorkspaceCommandOptions& options);
Command McpBridge(McpCommandOptions& options);

Command KeyGroup(ProjectOptions& options);
Command ProjectGroup(ProjectOptions& options);
Command SecretGroup(ProjectOptions& options);
Command ImageGroup(ImageCommandOptions& options);
Command BackupSpec(BackupOptions& options);
Command RestoreSpec(BackupOptions& options);

// For Command::run.
template <class Options>
decltype(Command::run) Calling(Result<int> (*command)(const Settings&, const Options&,
                                                      const Output&),
                               const Options& options) {
  return [command, &options](const Settings& settings, const Output& output) {
    return command(settings, options, output);
  };
}

}  // namespace sandlot
