// Keys, projects and secrets. These work on the database itself, with or without a daemon.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/table.h"

namespace sandlot {
namespace {

// Only `key create` and `project set` may start a data directory; elsewhere it is a mistyped path.
Result<std::unique_ptr<Database>> OpenExisting(const Settings& settings) {
  const std::string& directory = settings.storage.directory;
  if (settings.storage.database.empty() && !Exists(directory))
    return SystemError("find the data directory", directory);
  return OpenDatabase(settings.storage);
}

Result<int> InProject(const Settings& settings, const ProjectOptions& options,
                      const std::function<Result<>(Database&)>& use) {
  const auto database = TRY(OpenExisting(settings));
  TRY(Projects(*database).Get(options.project));
  TRY(use(*database));
  return 0;
}

// Never from the command line, which other users and the shell's history can see.
Result<std::string> ReadSecret() {
  if (::isatty(STDIN_FILENO) == 1) {
    const char* typed = ::getpass("Value: ");
    return std::string(typed != nullptr ? typed : "");
  }
  std::string value(WithoutByteOrderMark(TRY(ReadAll(STDIN_FILENO, "the value"))));
  value.erase(value.find_last_not_of("\r\n") + 1);
  return value;
}

}  // namespace

Result<int> CreateKeyCommand(const Settings& settings, const ProjectOptions& options) {
  const auto database = TRY(OpenDatabase(settings.storage));
  const Projects projects(*database);
  if (options.is_for_aws) {
    const Vault vault = TRY(OpenVault(settings.storage, *database));
    TRY(projects.Ensure(options.project));
    const AccessKey key = TRY(vault.CreateAccessKey(options.project, options.name));
    fmt::print("AWS_ACCESS_KEY_ID={}\nAWS_SECRET_ACCESS_KEY={}\n", key.id, key.secret);
  } else {
    fmt::print("{}\n", TRY(projects.CreateKey(options.project, options.name)).key);
  }
  fmt::print(stderr, "This key opens the project \"{}\". It cannot be shown again.\n",
             options.project);
  return 0;
}

Result<int> ListKeysCommand(const Settings& settings, const ProjectOptions& /*options*/) {
  const auto database = TRY(OpenExisting(settings));
  const std::vector<ApiKey> keys = TRY(Projects(*database).ListKeys());
  Table table{{"ID", "PROJECT", "CREATED", "LABEL"}};
  for (const ApiKey& key : keys)
    table.push_back({key.id, key.project, FormatTime(key.created_at), key.label});
  PrintTable(table);
  return 0;
}

Result<int> RevokeKeyCommand(const Settings& settings, const ProjectOptions& options) {
  const auto database = TRY(OpenExisting(settings));
  TRY(Projects(*database).RevokeKey(options.name));
  return 0;
}

Result<int> SetProjectCommand(const Settings& settings, const ProjectOptions& options) {
  const auto database = TRY(OpenDatabase(settings.storage));
  const Projects projects(*database);
  if (!options.concurrency && options.workspaces.empty())
    return Invalid("give --concurrency or --workspaces");
  if (options.concurrency) TRY(projects.SetConcurrency(options.name, *options.concurrency));
  if (!options.workspaces.empty())
    TRY(projects.AllowWorkspaces(options.name, options.workspaces == "on"));
  return 0;
}

Result<int> ListProjectsCommand(const Settings& settings, const ProjectOptions& /*options*/) {
  const auto database = TRY(OpenExisting(settings));
  const std::vector<Project> projects = TRY(Projects(*database).List());
  Table table{{"PROJECT", "CONCURRENCY", "WORKSPACES"}};
  for (const Project& project : projects) {
    const std::uint64_t concurrency = project.concurrency;
    table.push_back({project.name,
                     concurrency > 0 ? std::to_string(concurrency) : "runs.project_concurrency",
                     project.has_workspaces ? "on" : "off"});
  }
  PrintTable(table);
  return 0;
}

Result<int> SetSecretCommand(const Settings& settings, const ProjectOptions& options) {
  return InProject(settings, options, [&](Database& database) -> Result<> {
    const Vault vault = TRY(OpenVault(settings.storage, database));
    TRY(vault.Put(options.project, options.name, TRY(ReadSecret())));
    return {};
  });
}

Result<int> ListSecretsCommand(const Settings& settings, const ProjectOptions& options) {
  return InProject(settings, options, [&](Database& database) -> Result<> {
    const std::vector<Vault::Entry> entries = TRY(Vault(database, "").List(options.project));
    Table table{{"NAME", "UPDATED"}};
    for (const auto& [name, updated_at] : entries) table.push_back({name, FormatTime(updated_at)});
    PrintTable(table);
    return {};
  });
}

Result<int> DeleteSecretCommand(const Settings& settings, const ProjectOptions& options) {
  return InProject(settings, options, [&](Database& database) {
    return Vault(database, "").Delete(options.project, options.name);
  });
}

}  // namespace sandlot
