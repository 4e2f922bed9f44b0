// The commands that work on the data directory and the image directory themselves.

#include "cli/command_tree.h"

namespace sandlot {
namespace {

constexpr std::string_view kHowTheyReachTheDatabase =
    "These work on the database itself, with or without a daemon, so run them as the user who "
    "starts that, with the same settings. They take effect with the next request.";

constexpr std::string_view kBackupSummary =
    R"({"created_at", "blobs", "disks", "elsewhere": [DISK], "missing": [{"name", "cause"}]})";

}  // namespace

Command KeyGroup(ProjectOptions& options) {
  return {.name = "key",
          .summary = "Manage projects' API keys",
          .details = kHowTheyReachTheDatabase,
          .commands = {
              {.name = "create",
               .summary = "Make a key and print it, once",
               .parameters = {{"--project", "NAME", "Its project, which is made if it is new",
                               &options.project},
                              {"--label", "TEXT", "A note on what it is for", &options.name},
                              {"--aws", "", "An access key id and a secret, for the Lambda API",
                               &options.is_for_aws}},
               .json = R"({"id", "project", "key"}; with --aws, the key is the secret)",
               .examples = {"sandlot key create --project shop --label 'night job'"},
               .run = Calling(CreateKeyCommand, options)},
              {.name = "list",
               .alias = "ls",
               .summary = "List the keys, but for the operator's own",
               .json = R"({"keys": [{"id", "project", "label", "created_at"}]})",
               .examples = {"sandlot key list"},
               .run = Calling(ListKeysCommand, options)},
              {.name = "revoke",
               .alias = "rm",
               .summary = "Stop a key from working",
               .parameters = {{"ID", "", "The key's id, or the key", &options.name}},
               .json = R"({"deleted"})",
               .examples = {"sandlot key revoke sl_1a2b3c4d"},
               .run = Calling(RevokeKeyCommand, options)},
          }};
}

Command ProjectGroup(ProjectOptions& options) {
  return {
      .name = "project",
      .summary = "Manage projects and their limits",
      .details = kHowTheyReachTheDatabase,
      .commands = {
          {.name = "set",
           .summary = "Set a project's limits",
           .parameters = {{"NAME", "", "The project, which is made if it is new", &options.name},
                          {"--concurrency", "COUNT", "Runs at once; 0 for the default",
                           &options.concurrency},
                          {"--workspaces",
                           "SWITCH",
                           "Whether it may use workspaces",
                           &options.workspaces,
                           {"on", "off"}}},
           .json = R"({"name", "concurrency", "workspaces"})",
           .examples = {"sandlot project set shop --concurrency 20 --workspaces off"},
           .run = Calling(SetProjectCommand, options)},
          {.name = "list",
           .alias = "ls",
           .summary = "List the projects",
           .json = R"({"projects": [{"name", "concurrency", "workspaces"}]})",
           .examples = {"sandlot project list"},
           .run = Calling(ListProjectsCommand, options)},
      }};
}

Command SecretGroup(ProjectOptions& options) {
  const Parameter name{"NAME", "", "Its name, as an environment variable", &options.name};
  return {.name = "secret",
          .summary = "Manage a project's secrets",
          .details = kHowTheyReachTheDatabase,
          .parameters = {{"--project", "NAME", "The project; by default that of the operator's key",
                          &options.project}},
          .commands = {
              {.name = "set",
               .summary = "Store a secret",
               .details = "The value is asked for, or read from stdin, less its final line breaks.",
               .parameters = {name},
               .json = R"({"name", "updated_at"})",
               .examples = {"sandlot secret set TOKEN --project shop <token.txt"},
               .run = Calling(SetSecretCommand, options)},
              {.name = "list",
               .alias = "ls",
               .summary = "List the secrets' names",
               .json = R"({"secrets": [{"name", "updated_at"}]})",
               .examples = {"sandlot secret list --project shop"},
               .run = Calling(ListSecretsCommand, options)},
              {.name = "delete",
               .alias = "rm",
               .summary = "Delete a secret",
               .parameters = {name},
               .json = R"({"deleted"})",
               .examples = {"sandlot secret delete TOKEN --project shop"},
               .run = Calling(DeleteSecretCommand, options)},
          }};
}

Command ImageGroup(ImageCommandOptions& options) {
  return {
      .name = "image",
      .summary = "Manage the guests' root file systems",
      .commands = {
          {.name = "build",
           .summary = "Build the configured image if it is missing, and print its path",
           .details = "That includes the packages that the settings list. A daemon goes on "
                      "serving meanwhile.",
           .json = R"({"id", "path"})",
           .examples = {"sandlot image build", "SANDLOT_PACKAGES_PIP=scipy sandlot image build"},
           .run = Calling(BuildImageCommand, options)},
          {.name = "list",
           .alias = "ls",
           .summary = "List the images",
           .details = "Their sizes overlap, since a layer shares its base's files.",
           .json = R"({"images": [{"id", "names", "configured", "serving", "size"?, )"
                   R"("created_at", "description"}]})",
           .examples = {"sandlot image list"},
           .run = Calling(ListImagesCommand, options)},
          {.name = "export",
           .summary = "Write the configured image as an OCI archive",
           .details = "It is uncompressed and has the agent in it, for a cluster or for "
                      "`docker load`.",
           .parameters = {{"FILE", "", "The archive, or - for stdout", &options.file}},
           .json = R"({"path", "name"})",
           .examples = {"sandlot image export guest.tar"},
           .run = Calling(ExportImageCommand, options)},
          {.name = "import",
           .summary = "Read an OCI archive, or one from `docker save`",
           .details = "It may be compressed. Its digests are checked.",
           .parameters = {{"FILE", "", "The archive, or - for stdin", &options.file},
                          {"--name", "NAME", "For image.name; by default the file's",
                           &options.name}},
           .json = R"({"id", "path", "name"})",
           .examples = {"sandlot image import mine.tar.gz --name mine"},
           .run = Calling(ImportImageCommand, options)},
          {.name = "prune",
           .summary = "Remove the images that are not in use",
           .details = "It keeps those that are configured, being served, the data directory's "
                      "last, or used by one of its workspaces.",
           .parameters = {{"--all", "", "Imported ones too", &options.all}},
           .json = R"({"removed": [ID]})",
           .examples = {"sandlot image prune"},
           .run = Calling(PruneImagesCommand, options)},
      }};
}

Command BackupSpec(BackupOptions& options) {
  return {.name = "backup",
          .summary = "Write the data directory to one file, also while serving",
          .details =
              "Run it as the user who starts the daemon, with the same settings. A running "
              "workspace is frozen while its own disk is copied. The file holds every key "
              "and secret, and replaces an old one only once it is whole. It exits with 1 "
              "if it had to leave something out.",
          .parameters = {{"FILE", "", "The backup", &options.file}},
          .json = kBackupSummary,
          .examples = {"sandlot backup /var/backups/sandlot.backup"},
          .run = Calling(BackupCommand, options)};
}

Command RestoreSpec(BackupOptions& options) {
  return {.name = "restore",
          .summary = "Fill an empty data directory from a backup",
          .details =
              "The whole file is checked first, and nothing is ever overwritten. It exits "
              "with 1 if the backup had left something out.",
          .parameters = {{"FILE", "", "The backup", &options.file},
                         {"--check", "", "Only check that it is whole", &options.only_checks}},
          .json = kBackupSummary,
          .examples = {"sandlot restore sandlot.backup --data-dir /srv/sandlot",
                       "sandlot restore sandlot.backup --check"},
          .run = Calling(RestoreCommand, options)};
}

}  // namespace sandlot
