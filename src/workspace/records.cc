#include "workspace/records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json_writer.h"

namespace sandlot {
namespace {

constexpr std::string_view kColumns =
    "id, project, app, \"user\", chat, image, state, operation, step, generation, disk_mib, "
    "created_at, used_at, stop_reason, stop_message, merged_into, archive, failed_upgrade, "
    "settings, "
    "backend, spare_generation, spare_backend, holder, revision";
constexpr std::string_view kIsUnsettled = "(state IN ('running', 'paused') OR operation != '')";
constexpr std::string_view kIsHeld = "holder IN (SELECT id FROM replicas)";
constexpr std::string_view kReports = "startup, skills";
constexpr std::string_view kNoReports = "'null', 'null'";

std::string TextOf(const FailedUpgrade& failure) {
  if (failure.message.empty()) return "null";
  JsonWriter json;
  json.BeginObject()
      .Member("image", failure.target.image)
      .Member("backend", failure.target.backend)
      .Member("message", failure.message);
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
      .disk{static_cast<std::uint64_t>(row.Integer(9)), row[19]},
      .spare{static_cast<std::uint64_t>(row.Integer(20)), row[21]},
      .disk_size{static_cast<std::uint64_t>(row.Integer(10))},
      .created_at = row.Time(11),
      .used_at = row.Time(12),
      .last_stop{.kind = row[13], .message = row[14]},
      .merged_into = row[15],
      .archive = StoredArchive::From(Json::FromTrustedText(row[16])),
      .failed_upgrade{.target{failure["image"].String(), failure["backend"].String()},
                      .message = failure["message"].String(),
                      .time = ParseTime(failure["time"].String()).value_or(WallTime())},
      .settings = Json::FromTrustedText(row[18]),
      .startup = Json::FromTrustedText(row[24]),
      .skills = Json::FromTrustedText(row[25]),
      .holder = row[22],
      .revision = static_cast<std::uint64_t>(row.Integer(23))};
  for (std::size_t i = 0; record.operation != nullptr && i < record.operation->steps.size(); ++i) {
    if (NameOf(record.operation->steps[i]) == row[8]) record.step = i;
  }
  return record;
}

Result<std::vector<WorkspaceRecord>> RecordsOf(const Result<SqlRows>& rows) {
  if (!rows) return std::unexpected(rows.error());
  std::vector<WorkspaceRecord> records;
  std::ranges::transform(*rows, std::back_inserter(records), RecordOf);
  return records;
}

// `sql` has {0} for the columns and {1} for their values, and then takes `more`.
Result<bool> Write(Database& database, fmt::string_view sql, const WorkspaceRecord& record,
                   const std::vector<SqlValue>& more) {
  const Transition* operation = record.operation;
  const auto& [project, app, user, chat] = record.identity;
  const Json archive = record.archive.ToJson();
  const std::string failed_upgrade = TextOf(record.failed_upgrade);
  std::vector<SqlValue> values{record.id,
                               project,
                               app,
                               user,
                               chat,
                               record.image,
                               NameOf(record.state),
                               operation != nullptr ? operation->name : "",
                               operation != nullptr ? NameOf(operation->steps.at(record.step)) : "",
                               record.disk.generation,
                               record.disk_size.count,
                               record.created_at,
                               record.used_at,
                               record.last_stop.kind,
                               record.last_stop.message,
                               record.merged_into,
                               archive.text(),
                               failed_upgrade,
                               record.settings.text(),
                               record.disk.backend,
                               record.spare.generation,
                               record.spare.backend,
                               record.holder,
                               record.revision,
                               record.startup.text(),
                               record.skills.text()};
  const std::string text = fmt::format(fmt::runtime(sql), fmt::format("{}, {}", kColumns, kReports),
                                       fmt::join(std::vector(values.size(), '?'), ", "));
  values.insert(values.end(), more.begin(), more.end());
  return !TRY(database.Query(text, values)).empty();
}

struct Conditions {
  explicit Conditions(const WorkspaceIdentity& identity) {
    Add("project", identity.project);
    Add("app", identity.app);
    Add(R"("user")", identity.user);
    Add("chat", identity.chat);
  }

  void Add(std::string_view column, std::string_view value) {
    if (value.empty()) return;
    where += fmt::format(" AND {} = ?", column);
    values.emplace_back(value);
  }

  std::string where = "TRUE";
  std::vector<SqlValue> values;
};

Result<std::vector<std::string>> FirstColumn(const Result<SqlRows>& rows) {
  if (!rows) return std::unexpected(rows.error());
  std::vector<std::string> column;
  for (const SqlRow& row : *rows) column.push_back(row[0]);
  return column;
}

}  // namespace

std::string WorkspaceRecord::DiskName(const Disk& of) const {
  return of.generation == 0 ? id : fmt::format("{}_g{}", id, of.generation);
}

Result<bool> WorkspaceRecords::Insert(const WorkspaceRecord& record) const {
  return Write(database_,
               "INSERT INTO workspaces ({0}) VALUES ({1}) ON CONFLICT DO NOTHING RETURNING 1",
               record, {});
}

Result<bool> WorkspaceRecords::Save(const WorkspaceRecord& record) const {
  const bool is_saved = TRY(Write(database_,
                                  "UPDATE workspaces SET ({0}) = ({1}) WHERE id = ? AND holder = ? "
                                  "AND revision < ? RETURNING 1",
                                  record, {record.id, record.holder, record.revision}));
  return is_saved || !record.holder.empty() ? is_saved : Insert(record);
}

auto WorkspaceRecords::Claim(const std::string& id, const std::string& replica) const -> Records {
  return RecordsOf(database_.Query(fmt::format("UPDATE workspaces SET holder = CASE WHEN {} THEN "
                                               "holder ELSE ? END WHERE id = ? RETURNING {}, {}",
                                               kIsHeld, kColumns, kReports),
                                   {replica, id}));
}

auto WorkspaceRecords::ClaimUnsettled(const std::string& replica) const -> Names {
  TRY(database_.Execute(
      fmt::format("UPDATE workspaces SET holder = ? WHERE {} AND NOT {}", kIsUnsettled, kIsHeld),
      {replica}));
  return FirstColumn(database_.Query(
      fmt::format("SELECT id FROM workspaces WHERE {} AND holder = ?", kIsUnsettled), {replica}));
}

Result<> WorkspaceRecords::Release(const WorkspaceRecord& record) const {
  return database_.Execute("UPDATE workspaces SET holder = '' WHERE id = ? AND holder = ?",
                           {record.id, record.holder});
}

Result<> WorkspaceRecords::Remove(const std::string& id) const {
  return database_.Execute("DELETE FROM workspaces WHERE id = ?", {id});
}

auto WorkspaceRecords::Select(std::string_view reports, const std::string& where,
                              const std::vector<SqlValue>& values) const -> Records {
  return RecordsOf(database_.Query(
      fmt::format("SELECT {}, {} FROM workspaces WHERE {}", kColumns, reports, where), values));
}

auto WorkspaceRecords::WithId(const std::string& id) const -> Records {
  return Select(kReports, "id = ?", {id});
}

auto WorkspaceRecords::WithIdentity(const WorkspaceIdentity& identity) const -> Records {
  return Select(kReports, "project = ? AND app = ? AND \"user\" = ? AND chat = ?",
                {identity.project, identity.app, identity.user, identity.chat});
}

auto WorkspaceRecords::Unsettled() const -> Records {
  return Select(kReports, std::string(kIsUnsettled), {});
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

auto WorkspaceRecords::BackendsInUse() const -> Names {
  return FirstColumn(
      database_.Query("SELECT backend FROM workspaces WHERE backend != '' UNION "
                      "SELECT spare_backend FROM workspaces WHERE spare_backend != '' UNION "
                      "SELECT backend FROM volumes"));
}

auto WorkspaceRecords::ArchivesInUse() const -> Names {
  std::vector<std::string> names =
      TRY(FirstColumn(database_.Query("SELECT archive FROM workspaces WHERE archive != 'null' "
                                      "UNION ALL SELECT archive FROM skills")));
  for (std::string& name : names) name = Json::FromTrustedText(name)["name"].String();
  return names;
}

Result<> WorkspaceRecords::SaveApp(const std::string& project, const App& app) const {
  return database_.Execute(
      "INSERT INTO apps VALUES (?, ?, ?) ON CONFLICT (project, name) DO UPDATE SET settings = "
      "excluded.settings",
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
