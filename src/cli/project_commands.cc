// Keys, projects and secrets. These work on the database itself, with or without a daemon.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kMostProjectConcurrency = 10'000;

// Only `key create` and `project set` may start a data directory; elsewhere it is a mistyped path.
Result<std::unique_ptr<Database>> OpenExisting(const Settings& settings) {
  const std::string& directory = settings.storage.directory;
  if (settings.storage.database.empty() && !Exists(directory))
    return SystemError("find the data directory", directory);
  return OpenDatabase(settings.storage);
}

Result<int> InProject(const Settings& settings, const ProjectOptions& options,
                      const std::function<Result<int>(Database&)>& use) {
  const auto database = TRY(OpenExisting(settings));
  TRY(Projects(*database).Get(options.project));
  return use(*database);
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

Result<int> CreateKeyCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output) {
  const auto database = TRY(OpenDatabase(settings.storage));
  const Projects projects(*database);
  AccessKey key;
  if (options.is_for_aws) {
    const Vault vault = TRY(OpenVault(settings.storage, *database));
    TRY(projects.Ensure(options.project));
    key = TRY(vault.CreateAccessKey(options.project, options.name));
  } else {
    const NewApiKey made = TRY(projects.CreateKey(options.project, options.name));
    key = {.id = made.entry.id, .secret = made.key};
  }
  JsonWriter json;
  json.BeginObject().Member("id", key.id).Member("project", options.project);
  TRY(output.Finish(
      json.Member("key", key.secret).EndObject().TakeJson(),
      options.is_for_aws
          ? fmt::format("AWS_ACCESS_KEY_ID={}\nAWS_SECRET_ACCESS_KEY={}\n", key.id, key.secret)
          : key.secret + "\n"));
  fmt::print(stderr, "This key opens the project \"{}\". It cannot be shown again.\n",
             options.project);
  return 0;
}

Result<int> ListKeysCommand(const Settings& settings, const ProjectOptions& /*options*/,
                            const Output& output) {
  const auto database = TRY(OpenExisting(settings));
  const std::vector<ApiKey> keys = TRY(Projects(*database).ListKeys());
  Table table{{"ID", "PROJECT", "CREATED", "LABEL"}};
  std::vector<Json> items;
  for (const ApiKey& key : keys) {
    table.push_back({key.id, key.project, FormatTime(key.created_at), key.label});
    items.push_back(key.ToJson());
  }
  return output.Finish(Listing("keys", items), FormatTable(table));
}

Result<int> RevokeKeyCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output) {
  const auto database = TRY(OpenExisting(settings));
  TRY(Projects(*database).RevokeKey(options.name));
  return output.Finish(DeletionResult());
}

Result<int> SetProjectCommand(const Settings& settings, const ProjectOptions& options,
                              const Output& output) {
  if (!options.concurrency && options.workspaces.empty())
    return Invalid("give --concurrency or --workspaces");
  if (options.concurrency > kMostProjectConcurrency)
    return Invalid(
        fmt::format("--concurrency takes a number from 0 to {}", kMostProjectConcurrency));
  const auto database = TRY(OpenDatabase(settings.storage));
  const Projects projects(*database);
  if (options.concurrency) TRY(projects.SetConcurrency(options.name, *options.concurrency));
  if (!options.workspaces.empty())
    TRY(projects.AllowWorkspaces(options.name, options.workspaces == "on"));
  return output.Finish(TRY(projects.Get(options.name)).ToJson());
}

Result<int> ListProjectsCommand(const Settings& settings, const ProjectOptions& /*options*/,
                                const Output& output) {
  const auto database = TRY(OpenExisting(settings));
  const std::vector<Project> projects = TRY(Projects(*database).List());
  Table table{{"PROJECT", "CONCURRENCY", "WORKSPACES"}};
  std::vector<Json> items;
  for (const Project& project : projects) {
    items.push_back(project.ToJson());
    const std::uint64_t concurrency = project.concurrency;
    table.push_back({project.name,
                     concurrency > 0 ? std::to_string(concurrency) : "runs.project_concurrency",
                     project.has_workspaces ? "on" : "off"});
  }
  return output.Finish(Listing("projects", items), FormatTable(table));
}

Result<int> SetSecretCommand(const Settings& settings, const ProjectOptions& options,
                             const Output& output) {
  return InProject(settings, options, [&](Database& database) -> Result<int> {
    const Vault vault = TRY(OpenVault(settings.storage, database));
    const std::string value = TRY(ReadSecret());
    return output.Finish(TRY(vault.Put(options.project, options.name, value)).ToJson());
  });
}

Result<int> ListSecretsCommand(const Settings& settings, const ProjectOptions& options,
                               const Output& output) {
  return InProject(settings, options, [&](Database& database) -> Result<int> {
    const std::vector<Vault::Entry> entries = TRY(Vault(database, "").List(options.project));
    Table table{{"NAME", "UPDATED"}};
    std::vector<Json> items;
    for (const Vault::Entry& entry : entries) {
      table.push_back({entry.name, FormatTime(entry.updated_at)});
      items.push_back(entry.ToJson());
    }
    return output.Finish(Listing("secrets", items), FormatTable(table));
  });
}

Result<int> DeleteSecretCommand(const Settings& settings, const ProjectOptions& options,
                                const Output& output) {
  return InProject(settings, options, [&](Database& database) -> Result<int> {
    TRY(Vault(database, "").Delete(options.project, options.name));
    return output.Finish(DeletionResult());
  });
}

}  // namespace sandlot
