// Freezes the workspaces that use a disk while a backup copies it. The backup only asks, on a
// socket in the data directory, and the launcher thaws them when that is closed or falls silent.
// So no end of the backup leaves them frozen. `directory` is that of all disks.
#pragma once

#include <map>
#include <set>
#include <string>

#include "jail/workspace_cgroups.h"
#include "jail/workspace_requests.h"

namespace sandlot {

// The launcher's side.
class DiskFreezer {
 public:
  DiskFreezer(std::string directory, const CgroupTree& cgroups)
      : directory_(std::move(directory)), cgroups_(cgroups) {}

  // Serves backups until the daemon has a request, which must then be noted before it is served.
  void AwaitRequest(int daemon);
  void Note(const WorkspaceRequest& request);

  // For a process that has been forked.
  void CloseSockets();

 private:
  void Accept();
  void Answer();
  bool FreezeUsersOf(const std::string& disk);
  void HangUp();

  std::string directory_;
  const CgroupTree& cgroups_;
  UniqueFd listener_;
  UniqueFd backup_;
  Clock::time_point last_heard_;
  std::map<std::string, std::set<std::string>> disks_of_;  // Each workspace that has been booted.
  std::set<std::string> halting_;
  std::set<std::string> frozen_;
};

// The backup's side. The caller must keep the disk from being mounted anew.
class DiskFreeze {
 public:
  DiskFreeze(std::string directory, std::string disk)
      : directory_(std::move(directory)), disk_(std::move(disk)) {}

  // Waits until nothing runs on the disk. It may be called again.
  Result<> Begin();
  void End() { launcher_ = {}; }

  // False once something may have run since, as when a workspace has been stopped. The first is
  // cheap, and must be called every few seconds.
  bool KeepUp();
  bool HasHeld();

 private:
  std::optional<bool> AskIfFrozen();

  std::string directory_;
  std::string disk_;
  UniqueFd launcher_;
  bool is_needed_ = true;
  Clock::time_point last_asked_;
};

}  // namespace sandlot
