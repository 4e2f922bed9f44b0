#include "jail/backup_hold.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/files.h"
#include "jail/workspace_disk.h"

namespace sandlot {
namespace {

// The directory's own lock is the launcher's.
std::string HoldPath(const std::string& directory) {
  return std::filesystem::path(directory).replace_filename("backup-lock");
}

std::string HeldDisksPath(const std::string& directory) { return directory + "/removed"; }

bool Lock(const Result<UniqueFd>& file, int how) {
  return file && TEMP_FAILURE_RETRY(::flock(file->get(), how)) == 0;
}

}  // namespace

Result<UniqueFd> HoldDisks(const std::string& directory) {
  Result<UniqueFd> hold = Open(HoldPath(directory), O_RDWR | O_CREAT);
  if (hold && !Lock(hold, LOCK_EX)) return SystemError("lock", HoldPath(directory));
  return hold;
}

Result<UniqueFd> OpenHeldDisk(const std::string& directory, const std::string& name) {
  Result<UniqueFd> folder = Open(directory + "/" + name, O_RDONLY | O_DIRECTORY);
  if (folder) return folder;
  Result<UniqueFd> moved = Open(HeldDisksPath(directory) + "/" + name, O_RDONLY | O_DIRECTORY);
  return moved ? std::move(moved) : std::move(folder);
}

// A backup that begins after the look at the lock needs no such disk: a removal is recorded first.
Result<> RemoveOrHoldDisk(const std::string& directory, const std::string& name) {
  const WorkspaceDisk disk(directory + "/" + name);
  const bool is_held = Exists(HoldPath(directory)) && Exists(disk.folder()) &&
                       !Lock(Open(HoldPath(directory), O_RDONLY), LOCK_SH | LOCK_NB);
  if (!is_held) return disk.Remove();
  const std::string held = HeldDisksPath(directory);
  if (::mkdir(held.c_str(), 0700) != 0 && errno != EEXIST) return SystemError("create", held);
  if (std::rename(disk.folder().c_str(), (held + "/" + name).c_str()) == 0) return {};
  // The backup has ended meanwhile, or has the first disk of that name.
  if (errno == ENOENT || errno == ENOTEMPTY || errno == EEXIST) return disk.Remove();
  return SystemError("remove", disk.folder());
}

void RemoveHeldDisks(const std::string& directory) {
  const WorkspaceDisk all(HeldDisksPath(directory));
  const Result<UniqueFd> turn = Open(all.folder(), O_RDONLY | O_DIRECTORY);
  if (!Lock(turn, LOCK_EX | LOCK_NB)) return;
  const Result<UniqueFd> no_backup = Open(HoldPath(directory), O_RDONLY);
  Lock(no_backup, LOCK_SH);
  // One more may arrive just as the backup ends.
  if (!all.Remove()) std::ignore = all.Remove();
}

}  // namespace sandlot
