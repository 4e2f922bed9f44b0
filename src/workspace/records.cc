#include "workspace/records.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_writer.h"

namespace sandlot {
namespace {

constexpr std::string_view kColumns =
    "id, project, app, user, chat, image, state, operation, step, generation, disk_mib, "
    "created_at, "
    "used_at, stop_reason, stop_message, merged_into, archive, failed_upgrade, settings";
constexpr std::string_view kReports = "startup, skills";
constexpr std::string_view kNoReports = "'null', 'null'";
constexpr std::string_view kGenerationMark = "_g";

std::string TextOf(const FailedUpgrade& failure) {
  if (failure.message.empty()) return "null";
  JsonWriter json;
  json.BeginObject().Member("image", failure.image).Member("message", failure.message);
  return json.Member("time", FormatTime(failure.time)).EndObject().Take();
}

WorkspaceRecord RecordOf(const SqlRow& row) {
  const Json failure = Json::FromTrustedText(row[17]);
  WorkspaceRecord record{
      .id = row[0],
      .identity{.project = row[1], .app = row[2], .user = row[3], .chat = row[4]},
      .image = row[5],
      .state = FindWorkspaceState(row[6]).value_or(WorkspaceState::kStopped),
      .operation = FindTransition(row[7]),
      .generation = static_cast<std::uint64_t>(row.Integer(9)),
      .disk_size{static_cast<std::uint64_t>(row.Integer(10))},
      .created_at = row.Time(11),
      .used_at = row.Time(12),
      .last_stop{.kind = row[13], .message = row[14]},
      .merged_into = row[15],
      .archive = StoredArchive::From(Json::FromTrustedText(row[16])),
      .failed_upgrade{.image = failure["image"].String(),
                      .message = failure["message"].String(),
                      .time = ParseTime(failure["time"].String()).value_or(WallTime())},
      .settings = Json::FromTrustedText(row[18]),
      .startup = Json::FromTrustedText(row[19]),
      .skills = Json::FromTrustedText(row[20])};
  for (std::size_t i = 0; record.operation != nullptr && i < record.operation->steps.size(); ++i) {
    if (NameOf(record.operation->steps[i]) == row[8]) record.step = i;
  }
  return record;
}

struct Conditions {
  explicit Conditions(const WorkspaceIdentity& identity) {
    Add("project", identity.project);
    Add("app", identity.app);
    Add("user", identity.user);
    Add("chat", identity.chat);
  }

  void Add(std::string_view column, std::string_view value) {
    if (value.empty()) return;
    where += fmt::format(" AND {} = ?", column);
    values.emplace_back(value);
  }

  std::string where = "1";
  std::vector<SqlValue> values;
};

Result<std::vector<std::string>> FirstColumn(const Result<SqlRows>& rows) {
  if (!rows) return std::unexpected(rows.error());
  std::vector<std::string> column;
  for (const SqlRow& row : *rows) column.push_back(row[0]);
  return column;
}

}  // namespace

std::string WorkspaceRecord::DiskName(std::uint64_t of_generation) const {
  return of_generation == 0 ? id : fmt::format("{}{}{}", id, kGenerationMark, of_generation);
}

std::string OwnerOfDisk(std::string_view name) {
  return std::string(name.starts_with("ws_") ? name.substr(0, name.find(kGenerationMark)) : "");
}

Result<> WorkspaceRecords::Save(const WorkspaceRecord& record) const {
  const Transition* operation = record.operation;
  // Not REPLACE, which would also drop another workspace of the same identity.
  return database_.Transact([&]() -> Result<> {
    TRY(Remove(record.id));
    return database_.Execute(fmt::format("INSERT INTO workspaces ({}, {}) VALUES (?, ?, ?, ?, ?, "
                                         "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                         kColumns, kReports),
                             {record.id,
                              record.identity.project,
                              record.identity.app,
                              record.identity.user,
                              record.identity.chat,
                              record.image,
                              NameOf(record.state),
                              operation != nullptr ? operation->name : "",
                              operation != nullptr ? NameOf(operation->steps.at(record.step)) : "",
                              record.generation,
                              record.disk_size.count,
                              record.created_at,
                              record.used_at,
                              record.last_stop.kind,
                              record.last_stop.message,
                              record.merged_into,
                              record.archive.ToJson().text(),
                              TextOf(record.failed_upgrade),
                              record.settings.text(),
                              record.startup.text(),
                              record.skills.text()});
  });
}

Result<> WorkspaceRecords::Remove(const std::string& id) const {
  return database_.Execute("DELETE FROM workspaces WHERE id = ?", {id});
}

auto WorkspaceRecords::Select(std::string_view reports, const std::string& where,
                              const std::vector<SqlValue>& values) const -> Records {
  const SqlRows rows = TRY(database_.Query(
      fmt::format("SELECT {}, {} FROM workspaces WHERE {}", kColumns, reports, where), values));
  std::vector<WorkspaceRecord> records;
  std::ranges::transform(rows, std::back_inserter(records), RecordOf);
  return records;
}

auto WorkspaceRecords::WithId(const std::string& id) const -> Records {
  return Select(kReports, "id = ?", {id});
}

auto WorkspaceRecords::WithIdentity(const WorkspaceIdentity& identity) const -> Records {
  return Select(kReports, "project = ? AND app = ? AND user = ? AND chat = ?",
                {identity.project, identity.app, identity.user, identity.chat});
}

auto WorkspaceRecords::Unsettled() const -> Records {
  return Select(kReports, "state IN ('running', 'paused') OR operation != ''", {});
}

auto WorkspaceRecords::List(const WorkspaceFilter& filter) const -> Records {
  Conditions conditions(filter.identity);
  conditions.Add("state", filter.state);
  conditions.values.insert(conditions.values.end(), {filter.page.before, filter.page.limit + 1});
  return Select(kNoReports, conditions.where + " AND id < ? ORDER BY id DESC LIMIT ?",
                conditions.values);
}

auto WorkspaceRecords::Survey(const WorkspaceIdentity& identity) const -> Records {
  const Conditions conditions(identity);
  return Select(kNoReports, conditions.where + " ORDER BY id", conditions.values);
}

auto WorkspaceRecords::StoppedBefore(WallTime last_use) const -> Names {
  return FirstColumn(database_.Query(
      "SELECT id FROM workspaces WHERE state = 'stopped' AND used_at < ? ORDER BY used_at",
      {last_use}));
}

auto WorkspaceRecords::ImagesInUse() const -> Names {
  return FirstColumn(
      database_.Query("SELECT DISTINCT image FROM workspaces WHERE state != 'merged'"));
}

auto WorkspaceRecords::ArchivesInUse() const -> Names {
  return FirstColumn(
      database_.Query("SELECT archive ->> 'name' FROM workspaces WHERE archive != 'null' UNION "
                      "SELECT archive ->> 'name' FROM skills"));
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
