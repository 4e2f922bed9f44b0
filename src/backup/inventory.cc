#include "backup/inventory.h"

#include <fmt/core.h>

#include <climits>

#include "base/text.h"
#include "jail/workspace_requests.h"
#include "workspace/records.h"

namespace sandlot {
namespace {

// The daemon's user can write the records, and must not be able to name another's file.
Result<> AddBlob(BackupInventory& inventory, std::string_view folder, const std::string& name) {
  if (!IsPlainName(name, "_.", NAME_MAX) || name.starts_with('.'))
    return Fail("the records name the blob " + Quoted(ToUtf8(name)));
  inventory.blobs.push_back(fmt::format("{}/{}", folder, name));
  return {};
}

Result<> AddDisk(BackupInventory& inventory, const std::string& backend, const std::string& name) {
  if (!CheckedDiskName(name)) return Fail("the records name the disk " + Quoted(ToUtf8(name)));
  (backend == "native" ? inventory.disks : inventory.disks_elsewhere).push_back(name);
  return {};
}

// It has a disk or an archive. A spare disk is always a draft to undo or an old one to remove.
Result<> AddWorkspace(BackupInventory& inventory, const WorkspaceRecord& record) {
  using enum WorkspaceState;
  const Transition* operation = record.operation;
  if (record.state == kNew || (operation != nullptr && operation->result == kDeleted)) return {};
  const bool has_committed = operation != nullptr && operation->UndoAt(record.step) == nullptr;
  const WorkspaceState state = has_committed ? operation->result : record.state;
  if (state == kArchived || state == kMerged)
    return AddBlob(inventory, "archives", record.archive.name);
  return AddDisk(inventory, record.disk.backend, record.DiskName(record.disk));
}

}  // namespace

Result<BackupInventory> ListBlobsAndDisks(Database& database) {
  BackupInventory inventory;
  const SqlRows files = TRY(database.Query("SELECT id FROM files"));
  const SqlRows functions = TRY(database.Query("SELECT code FROM functions"));
  const SqlRows skills = TRY(database.Query("SELECT archive FROM skills"));
  const SqlRows volumes =
      TRY(database.Query("SELECT backend, id FROM volumes WHERE is_made = 1 AND project != ''"));
  const std::vector<WorkspaceRecord> workspaces = TRY(WorkspaceRecords(database).Survey({}));
  for (const SqlRow& row : files) TRY(AddBlob(inventory, "files", row[0]));
  for (const SqlRow& row : functions) TRY(AddBlob(inventory, "functions", row[0]));
  for (const SqlRow& row : skills)
    TRY(AddBlob(inventory, "archives", StoredArchive::From(Json::FromTrustedText(row[0])).name));
  for (const WorkspaceRecord& record : workspaces) TRY(AddWorkspace(inventory, record));
  for (const SqlRow& row : volumes) TRY(AddDisk(inventory, row[0], row[1]));
  return inventory;
}

}  // namespace sandlot
