#include "workspace/records.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandlot {
namespace {

constexpr std::string_view kColumns =
    "id, project, app, user, chat, image, settings, state, operation, step, stop_reason, "
    "stop_message, startup, created_at, used_at";

WorkspaceRecord RecordOf(const SqlRow& row) {
  WorkspaceRecord record{
      .id = row[0],
      .identity{.project = row[1], .app = row[2], .user = row[3], .chat = row[4]},
      .image = row[5],
      .settings = Json::FromTrustedText(row[6]),
      .state = FindWorkspaceState(row[7]).value_or(WorkspaceState::kStopped),
      .operation = Transitions::All().Find(row[8]),
      .last_stop{.kind = row[10], .message = row[11]},
      .startup = Json::FromTrustedText(row[12]),
      .created_at = row.Time(13),
      .used_at = row.Time(14)};
  for (std::size_t i = 0; record.operation != nullptr && i < record.operation->steps.size(); ++i) {
    if (NameOf(record.operation->steps[i]) == row[9]) record.step = i;
  }
  return record;
}

Result<std::vector<std::string>> FirstColumn(const Result<SqlRows>& rows) {
  if (!rows) return std::unexpected(rows.error());
  std::vector<std::string> column;
  for (const SqlRow& row : *rows) column.push_back(row[0]);
  return column;
}

}  // namespace

Result<> WorkspaceRecords::Save(const WorkspaceRecord& record) const {
  const auto& [project, app, user, chat] = record.identity;
  const Transition* operation = record.operation;
  // Not REPLACE, which would also drop another workspace of the same identity.
  return database_.Execute(
      fmt::format("INSERT INTO workspaces ({}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, "
                  "?11, ?12, ?13, "
                  "?14, ?15) ON CONFLICT (id) DO UPDATE SET image = ?6, settings = ?7, state = ?8, "
                  "operation = ?9, "
                  "step = ?10, stop_reason = ?11, stop_message = ?12, startup = ?13, used_at = ?15",
                  kColumns),
      {record.id, project, app, user, chat, record.image, record.settings.text(),
       NameOf(record.state), operation != nullptr ? operation->name : "",
       operation != nullptr ? NameOf(operation->steps.at(record.step)) : "", record.last_stop.kind,
       record.last_stop.message, record.startup.text(), record.created_at, record.used_at});
}

Result<> WorkspaceRecords::Remove(const std::string& id) const {
  return database_.Execute("DELETE FROM workspaces WHERE id = ?", {id});
}

Result<std::vector<WorkspaceRecord>> WorkspaceRecords::Select(
    const std::string& where, const std::vector<SqlValue>& values) const {
  const SqlRows rows = TRY(
      database_.Query(fmt::format("SELECT {} FROM workspaces WHERE {}", kColumns, where), values));
  std::vector<WorkspaceRecord> records;
  std::ranges::transform(rows, std::back_inserter(records), RecordOf);
  return records;
}

Result<std::vector<WorkspaceRecord>> WorkspaceRecords::WithId(const std::string& id) const {
  return Select("id = ?", {id});
}

Result<std::vector<WorkspaceRecord>> WorkspaceRecords::WithIdentity(
    const WorkspaceIdentity& identity) const {
  return Select("project = ? AND app = ? AND user = ? AND chat = ?",
                {identity.project, identity.app, identity.user, identity.chat});
}

Result<std::vector<WorkspaceRecord>> WorkspaceRecords::List(const WorkspaceFilter& filter) const {
  const auto& [project, app, user, chat] = filter.identity;
  std::string where = "project = ? AND id < ?";
  std::vector<SqlValue> values{project, filter.page.before};
  using Condition = std::pair<std::string_view, std::string_view>;
  for (const auto& [column, value] : {Condition("app", app), Condition("user", user),
                                      Condition("chat", chat), Condition("state", filter.state)}) {
    if (value.empty()) continue;
    where += fmt::format(" AND {} = ?", column);
    values.emplace_back(value);
  }
  values.emplace_back(filter.page.limit + 1);
  return Select(where + " ORDER BY id DESC LIMIT ?", values);
}

Result<std::vector<WorkspaceRecord>> WorkspaceRecords::Unsettled() const {
  return Select("state != 'stopped' OR operation != ''", {});
}

Result<std::vector<std::string>> WorkspaceRecords::ImagesInUse() const {
  return FirstColumn(database_.Query("SELECT DISTINCT image FROM workspaces"));
}

Result<> WorkspaceRecords::SaveApp(const std::string& project, const App& app) const {
  return database_.Execute("INSERT OR REPLACE INTO apps VALUES (?, ?, ?)",
                           {project, app.name, app.settings.text()});
}

Result<> WorkspaceRecords::RemoveApp(const std::string& project, const std::string& name) const {
  return database_.Execute("DELETE FROM apps WHERE project = ? AND name = ?", {project, name});
}

Result<Json> WorkspaceRecords::SettingsOfApp(const std::string& project,
                                             const std::string& name) const {
  SqlRows rows = TRY(
      database_.Query("SELECT settings FROM apps WHERE project = ? AND name = ?", {project, name}));
  return rows.empty() ? Json() : Json::FromTrustedText(std::move(rows[0].columns[0]));
}

Result<std::vector<std::string>> WorkspaceRecords::AppNames(const std::string& project) const {
  return FirstColumn(
      database_.Query("SELECT name FROM apps WHERE project = ? ORDER BY name", {project}));
}

}  // namespace sandlot
