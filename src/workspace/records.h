// What is stored about workspaces and their apps. Calls block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "store/database.h"
#include "store/page.h"
#include "workspace/lifecycle.h"

namespace sandlot {

struct WorkspaceIdentity {
  std::string project;
  std::string app;
  std::string user;
  std::string chat;  // Empty for a workspace that all the user's chats share.

  auto operator<=>(const WorkspaceIdentity&) const = default;
};

struct StopReason {
  std::string kind;
  std::string message;
};

struct WorkspaceRecord {
  std::string_view ShownState() const {
    return operation != nullptr ? operation->doing : NameOf(state);
  }

  std::string id;
  WorkspaceIdentity identity;
  std::string image;  // Its id.
  Json settings;      // Its own.
  WorkspaceState state = WorkspaceState::kNew;
  const Transition* operation = nullptr;  // Begun and not finished.
  std::size_t step = 0;                   // Of that.
  StopReason last_stop;
  Json startup;  // What came of the startup script.
  WallTime created_at;
  WallTime used_at;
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
  explicit WorkspaceRecords(Database& database) : database_(database) {}

  Result<> Save(const WorkspaceRecord& record) const;
  Result<> Remove(const std::string& id) const;

  // Each of these gives one at most.
  Result<std::vector<WorkspaceRecord>> WithId(const std::string& id) const;
  Result<std::vector<WorkspaceRecord>> WithIdentity(const WorkspaceIdentity& identity) const;

  // Gives one more than the page holds, if there are more.
  Result<std::vector<WorkspaceRecord>> List(const WorkspaceFilter& filter) const;

  // All that are not simply stopped.
  Result<std::vector<WorkspaceRecord>> Unsettled() const;
  Result<std::vector<std::string>> ImagesInUse() const;

  Result<> SaveApp(const std::string& project, const App& app) const;
  Result<> RemoveApp(const std::string& project, const std::string& name) const;
  Result<Json> SettingsOfApp(const std::string& project,
                             const std::string& name) const;  // Or null.
  Result<std::vector<std::string>> AppNames(const std::string& project) const;

 private:
  Result<std::vector<WorkspaceRecord>> Select(const std::string& where,
                                              const std::vector<SqlValue>& values) const;

  Database& database_;
};

}  // namespace sandlot
