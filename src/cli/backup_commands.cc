// `backup` and `restore`.

#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "backup/backup.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/save_whole.h"

namespace sandlot {
namespace {

Result<> CheckLocalStores(const Settings& settings) {
  if (settings.storage.database.empty() && settings.storage.blobs.url.empty()) return {};
  return Fail(
      "this is for SQLite and blobs in the data directory; with PostgreSQL or S3, use their own "
      "tools as the manual's \"Backup and upgrade\" says",
      ErrorKind::kUnsupported);
}

Result<int> ReportBackup(const Json& summary, const Output& output) {
  std::size_t elsewhere = 0;
  for (auto disks = summary["elsewhere"].Items(); disks.Next();) ++elsewhere;
  if (elsewhere > 0)
    fmt::print(stderr, "Left out, since an engine or a provider has them: {} disks\n", elsewhere);
  int status = 0;
  for (auto gaps = summary["missing"].Items(); const auto gap = gaps.Next(); status = kWorkFailed) {
    fmt::print(stderr, "The backup lacks {}: {}\n", gap->value["name"].String(),
               gap->value["cause"].String());
  }
  return output.Finish(
      summary,
      fmt::format("the records of {}, with {} blobs and {} disks\n", summary["created_at"].String(),
                  summary["blobs"].text(), summary["disks"].text()),
      status);
}

}  // namespace

Result<int> BackupCommand(const Settings& settings, const BackupOptions& options,
                          const Output& output) {
  namespace fs = std::filesystem;
  TRY(CheckLocalStores(settings));
  std::error_code unused;
  // A slow reader would keep workspaces frozen.
  if (options.file.empty() || options.file == "-" ||
      (Exists(options.file) && !fs::is_regular_file(fs::symlink_status(options.file, unused))))
    return Invalid("a backup needs a regular file, and no pipe, device, link or directory");
  const std::string folder = fs::absolute(options.file).parent_path();
  Json summary;
  TRY(SaveWhole(options.file, 0600, [&](int file) -> Result<> {
    summary = TRY(TakeBackup(fs::absolute(settings.storage.directory), file, folder));
    return {};
  }));
  if (const Result<UniqueFd> saved = Open(folder, O_RDONLY)) ::fsync(saved->get());
  return ReportBackup(summary, output);
}

Result<int> RestoreCommand(const Settings& settings, const BackupOptions& options,
                           const Output& output) {
  if (options.only_checks) return ReportBackup(TRY(CheckBackup(options.file)), output);
  TRY(CheckLocalStores(settings));
  return ReportBackup(TRY(RestoreBackup(options.file, settings.storage.directory)), output);
}

}  // namespace sandlot
