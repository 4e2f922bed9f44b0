// Each command returns its exit status, or an error for main to print.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/output.h"
#include "cli/settings.h"

namespace sandlot {

// With `greet`, prints the address, the key and a first request once it is serving.
Result<int> ServeCommand(const Settings& settings, bool greet);

// For the two commands that need no daemon. A flow uses only the first three.
struct RunOptions {
  std::string file;
  std::vector<std::string> inputs;
  std::string out_dir;
  std::string language;  // Empty to go by the file's extension.
  std::vector<std::string> outputs;
  std::vector<std::string> secrets;
  std::string network = "none";
  std::optional<double> timeout_seconds;
};

Result<int> RunCommand(const Settings& settings, const RunOptions& options, const Output& output);
Result<int> FlowCommand(const Settings& settings, const RunOptions& options, const Output& output);

Result<int> ConfigCommand(const Settings& settings, const Output& output);
Result<int> DoctorCommand(const Settings& settings, const Output& output);

// For the commands on what a data directory holds. Each uses some of these.
struct ProjectOptions {
  std::string project{kDefaultProject};
  std::string name;  // Of the key, secret or project.
  std::optional<std::uint64_t> concurrency;
  bool is_for_aws = false;
  std::string workspaces;  // "on", "off" or empty.
};

Result<int> CreateKeyCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output);
Result<int> ListKeysCommand(const Settings& settings, const ProjectOptions& options,
                            const Output& output);
Result<int> RevokeKeyCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output);
Result<int> SetProjectCommand(const Settings& settings, const ProjectOptions& options,
                              const Output& output);
Result<int> ListProjectsCommand(const Settings& settings, const ProjectOptions& options,
                                const Output& output);
Result<int> SetSecretCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output);
Result<int> ListSecretsCommand(const Settings& settings, const ProjectOptions& options,
                               const Output& output);
Result<int> DeleteSecretCommand(const Settings& settings, const ProjectOptions& options,
                                const Output& output);

struct BackupOptions {
  std::string file;
  bool only_checks = false;
};

Result<int> BackupCommand(const Settings& settings, const BackupOptions& options,
                          const Output& output);
Result<int> RestoreCommand(const Settings& settings, const BackupOptions& options,
                           const Output& output);

// For the commands on a running daemon's workspaces. Each uses some of these.
struct WorkspaceCommandOptions {
  std::string url;
  std::string workspace;
  std::vector<std::string> workspaces;
  std::string script;
  std::vector<std::string> program;  // With its arguments.
  std::string from;
  std::string to;
  std::string app;
  std::string chat;
  std::string language;
  std::string project;
  std::string name;  // Of a skill or a volume.
  std::string encoding;
  bool is_for_real = false;
  bool has_stdin = false;
  std::optional<double> timeout_seconds;
};

Result<int> ListWorkspacesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& output);
Result<int> ExecInWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output);
Result<int> WorkspaceShellCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& output);
Result<int> CopyWithWorkspaceCommand(const Settings& settings,
                                     const WorkspaceCommandOptions& options, const Output& output);
Result<int> StopWorkspacesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& output);
Result<int> RemoveWorkspacesCommand(const Settings& settings,
                                    const WorkspaceCommandOptions& options, const Output& output);
Result<int> ArchiveWorkspacesCommand(const Settings& settings,
                                     const WorkspaceCommandOptions& options, const Output& output);
Result<int> ExportWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output);
Result<int> ImportWorkspaceCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                   const Output& output);
Result<int> ConsolidateCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                               const Output& output);
Result<int> PublishSkillCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output);

Result<int> ListVolumesCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                               const Output& output);
Result<int> ImportVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output);
Result<int> ExportVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output);
Result<int> RemoveVolumeCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                const Output& output);

struct McpCommandOptions {
  std::string url;
  std::string app;
  std::string user;
  std::string chat;
};
Result<int> McpCommand(const Settings& settings, const McpCommandOptions& options);

struct ImageCommandOptions {
  std::string file;
  std::string name;
  bool all = false;
};

Result<int> BuildImageCommand(const Settings& settings, const ImageCommandOptions& options,
                              const Output& output);
Result<int> ListImagesCommand(const Settings& settings, const ImageCommandOptions& options,
                              const Output& output);
Result<int> ExportImageCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output);
Result<int> ImportImageCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output);
Result<int> PruneImagesCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output);

}  // namespace sandlot
