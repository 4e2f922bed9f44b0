#include <sys/stat.h>

#include <filesystem>

#include "archive/tree.h"
#include "backup/backup.h"
#include "backup/backup_file.h"
#include "backup/guest_tree.h"
#include "backup/inventory.h"
#include "base/process.h"
#include "base/text.h"
#include "image/progress.h"
#include "jail/workspace_requests.h"
#include "project/storage.h"
#include "project/unfinished_restore.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDeepestSummary = 4;

// A directory that is a mount point has the first.
Result<std::vector<std::string>> ContentOf(const std::string& data) {
  std::vector<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(data, error)) {
    const std::string name = entry.path().filename();
    if (name != "lost+found" && name != "lock" && name != kUnfinishedRestore) names.push_back(name);
  }
  if (error) return Fail("cannot list " + data + ": " + error.message());
  return names;
}

// Nothing can use a directory with an unfinished restore, so that holds nothing to lose.
Result<> CheckVacant(const std::string& data) {
  if (!Exists(data) || HasUnfinishedRestore(data) || TRY(ContentOf(data)).empty()) return {};
  return Fail(data + " is not empty; stop its daemon and move it aside, or give another --data-dir",
              ErrorKind::kConflict);
}

Result<> ClearOut(const std::string& data) {
  const std::vector<std::string> names = TRY(ContentOf(data));
  for (const std::string& name : names) TRY(RemoveGuestTrees(fmt::format("{}/{}", data, name)));
  return {};
}

Result<> SyncDiskOf(const std::string& directory) {
  if (::syncfs(TRY(Open(directory, O_RDONLY)).get()) != 0) return SystemError("save", directory);
  return {};
}

Result<> UnpackInto(const std::string& directory, const ByteSource& source) {
  const auto unpack = [&]() -> Result<> {
    if (::chdir(directory.c_str()) != 0) return SystemError("enter", directory);
    TRY(UnpackTree(source, Owners::kCaller));
    return {};
  };
  return TRY(Child::Fork(unpack)).Wait();
}

Result<> UnpackSection(const std::string& data, const BackupSection& section) {
  if (section.name == ".") return UnpackInto(data, section.content);
  const std::vector<std::string_view> parts = Split(section.name, '/');
  const bool is_tree = parts.size() == 3 && parts[2] == "disk";
  if ((parts.size() != 2 && !is_tree) || parts[0] != "workspaces" || !CheckedDiskName(parts[1]))
    return Invalid("the backup is damaged: it has the section " + Quoted(ToUtf8(section.name)));
  const std::string folder = fmt::format("{}/workspaces/{}", data, parts[1]);
  TRY(CreateDirectories(folder + "/stage"));
  if (!is_tree) return UnpackInto(folder, section.content);
  TRY(CreateDirectories(folder + "/disk"));
  return UnpackGuestTree(TRY(Open(folder + "/disk", O_RDONLY | O_NOFOLLOW)).get(), section.content);
}

Result<Json> SummaryOf(const BackupReader& backup) {
  std::string text;
  TRY(backup.ForEach([&text](const BackupSection& section) {
    if (section.name != kSummarySection) return Result<>();
    return Drain(section.content, [&text](std::string_view piece) {
      text += piece;
      return Result<>();
    });
  }));
  Result<Json> summary = Json::Parse(text, kDeepestSummary);
  if (summary && summary->is(Json::Kind::kObject)) return summary;
  return Invalid("the backup is damaged: it has no summary");
}

Result<> Fill(const std::string& data, const BackupReader& backup) {
  TRY(SyncDiskOf(data));  // The marker is on disk before all else.
  TRY(ClearOut(data));
  // Only their modes keep other users from blobs, and from guests' set-user-ID files.
  std::vector<std::string> folders(kBlobFolders.begin(), kBlobFolders.end());
  folders.emplace_back("workspaces");
  for (const std::string& folder : folders) {
    const std::string path = fmt::format("{}/{}", data, folder);
    if (::mkdir(path.c_str(), 0700) != 0) return SystemError("create", path);
  }
  Progress progress("Restoring", Progress::Start::kQuiet);
  TRY(backup.ForEach([&](const BackupSection& section) {
    if (section.name == kSummarySection) return Result<>();
    const auto counted = [&]() -> Result<std::string_view> {
      const std::string_view piece = TRY(section.content());
      progress.Add(piece.size());
      return piece;
    };
    return UnpackSection(data, {section.name, counted});
  }));
  TRY(OpenSqlite(data + "/sandlot.db"));  // That refuses a later schema.
  return SyncDiskOf(data);
}

}  // namespace

Result<Json> CheckBackup(const std::string& path) {
  return SummaryOf(TRY(BackupReader::Open(path)));
}

Result<Json> RestoreBackup(const std::string& path, const std::string& data_directory) {
  const std::string data = fs::absolute(data_directory);
  TRY(CheckVacant(data));
  const BackupReader backup = TRY(BackupReader::Open(path));
  Json summary = TRY(SummaryOf(backup));
  const UniqueFd lock = TRY(LockDataDirectory(data));
  TRY(CheckVacant(data));  // The check of a large backup has taken a while.
  const std::string marker = fmt::format("{}/{}", data, kUnfinishedRestore);
  TRY(Open(marker, O_WRONLY | O_CREAT));
  const Result<> filled = Fill(data, backup);
  if (filled || ClearOut(data)) ::unlink(marker.c_str());
  TRY(filled);
  TRY(SyncDiskOf(data));
  return summary;
}

}  // namespace sandlot
