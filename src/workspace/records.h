// What is stored about workspaces and their apps. Calls block.
#pragma once

#include <string>
#include <vector>

#include "archive/stored_archive.h"
#include "store/database.h"
#include "store/page.h"
#include "workspace/lifecycle.h"

namespace sandlot {

inline constexpr std::string_view kWorkspaceIdPrefix = "ws_";

struct WorkspaceIdentity {
  // One for editing a skill has no app, and the skill for a user.
  bool is_of_skill() const { return app.empty(); }
  auto operator<=>(const WorkspaceIdentity&) const = default;

  std::string project;
  std::string app;
  std::string user;
  std::string chat;  // Empty for a workspace that all the user's chats share.
};

struct StopReason {
  std::string kind;
  std::string message;
};

// What a workspace is on.
struct Footing {
  bool operator==(const Footing&) const = default;

  std::string image;  // Its id.
  std::string backend;
};

struct FailedUpgrade {
  Footing target;       // Its image is empty if that was not found.
  std::string message;  // Empty if there is no failure.
  WallTime time;
};

// No two attempts at a disk share a generation, so an order that arrives late harms none in use.
struct Disk {
  std::uint64_t generation = 0;
  std::string backend;  // Empty if there is no such disk.
};

struct WorkspaceRecord {
  std::string_view ShownState() const {
    return operation != nullptr ? operation->doing : NameOf(state);
  }
  std::string DiskName(const Disk& of) const;
  Footing footing() const { return {image, disk.backend}; }

  std::string id;
  WorkspaceIdentity identity;
  std::string image;  // Its id.
  WorkspaceState state = WorkspaceState::kNew;
  const Transition* operation = nullptr;  // Begun and not finished.
  std::size_t step = 0;                   // Of that.
  Disk disk;
  Disk spare;     // A draft, or the disk that one has replaced.
  MiB disk_size;  // The most that it has had.
  WallTime created_at;
  WallTime used_at;
  StopReason last_stop;
  std::string merged_into;
  StoredArchive archive;
  FailedUpgrade failed_upgrade;
  Json settings;  // Its own.
  Json startup;   // These two are from its last Preparation.
  Json skills;
  std::string holder;  // The replica that alone may change it, if any.
  std::uint64_t revision = 0;
  std::uint64_t progress = 0;  // Bytes that this step has moved. Not stored.
};

// An empty member matches any.
struct WorkspaceFilter {
  WorkspaceIdentity identity;
  std::string state;
  PageRequest page;
};

struct App {
  std::string name;
  Json settings;
};

class WorkspaceRecords {
 public:
  using Records = Result<std::vector<WorkspaceRecord>>;
  using Names = Result<std::vector<std::string>>;

  explicit WorkspaceRecords(Database& database) : database_(database) {}

  // False if its identity is taken.
  Result<bool> Insert(const WorkspaceRecord& record) const;

  // False if it has another holder, or a later revision. One that nobody holds may be new.
  Result<bool> Save(const WorkspaceRecord& record) const;
  Result<> Remove(const std::string& id) const;

  // Each of these gives one at most.
  Records WithId(const std::string& id) const;
  Records WithIdentity(const WorkspaceIdentity& identity) const;

  // All that are booted, or in the middle of an operation.
  Records Unsettled() const;

  // These two take what no replica holds: one workspace, which is given whoever has it now, and the
  // unsettled ones.
  Records Claim(const std::string& id, const std::string& replica) const;
  Names ClaimUnsettled(const std::string& replica) const;
  Result<> Release(const WorkspaceRecord& record) const;

  // These leave out `startup` and `skills`, so their records must not be saved. The first gives one
  // more than the page holds, if there are more. For the second, an empty member matches any.
  Records List(const WorkspaceFilter& filter) const;
  Records Survey(const WorkspaceIdentity& identity) const;

  Names StoppedBefore(WallTime last_use) const;
  Names ImagesInUse() const;
  Names BackendsInUse() const;
  Names ArchivesInUse() const;  // By skills too.

  Result<> SaveApp(const std::string& project, const App& app) const;
  Result<> RemoveApp(const std::string& project, const std::string& name) const;
  Result<Json> SettingsOfApp(const std::string& project,
                             const std::string& name) const;  // Or null.
  Names AppNames(const std::string& project) const;

 private:
  Records Select(std::string_view reports, const std::string& where,
                 const std::vector<SqlValue>& values) const;

  Database& database_;
};

}  // namespace sandlot
