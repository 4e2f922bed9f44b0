#include "project/projects.h"

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

// A key starts with its id, so that whoever holds it can tell which one it is in a list.
constexpr std::size_t kIdBytes = 4;
constexpr std::size_t kSecretBytes = 24;

std::string SelectProjects(std::string_view rest) {
  return "SELECT name, concurrency, has_workspaces, prefers_own_cloud FROM projects " +
         std::string(rest);
}

Project ProjectOf(const SqlRow& row) {
  return {.name = row[0],
          .concurrency = static_cast<std::uint64_t>(row.Integer(1)),
          .has_workspaces = row.Integer(2) != 0,
          .prefers_own_cloud = row.Integer(3) != 0};
}

}  // namespace

Json Project::ToJson() const {
  JsonWriter json;
  json.BeginObject().Member("name", name).Member("concurrency", concurrency);
  return json.Member("workspaces", has_workspaces).EndObject().TakeJson();
}

Json ApiKey::ToJson() const {
  JsonWriter json;
  json.BeginObject().Member("id", id).Member("project", project).Member("label", label);
  return json.Member("created_at", FormatTime(created_at)).EndObject().TakeJson();
}

Result<Project> Projects::Get(const std::string& name) const {
  const SqlRows rows = TRY(database_.Query(SelectProjects("WHERE name = ?"), {name}));
  if (rows.empty()) return Fail("there is no project " + Quoted(name), ErrorKind::kNotFound);
  return ProjectOf(rows[0]);
}

Result<std::vector<Project>> Projects::List() const {
  const SqlRows rows = TRY(database_.Query(SelectProjects("ORDER BY name")));
  std::vector<Project> projects;
  for (const SqlRow& row : rows) projects.push_back(ProjectOf(row));
  return projects;
}

Result<> Projects::Ensure(const std::string& name) const {
  if (!IsPlainName(name, "-_.", 64) || name != AsciiLower(name)) {
    return Invalid("a project's name has up to 64 lower-case letters, digits, - _ and ., unlike " +
                   Quoted(name));
  }
  return database_.Execute("INSERT INTO projects (name) VALUES (?) ON CONFLICT DO NOTHING", {name});
}

Result<> Projects::SetConcurrency(const std::string& name, std::uint64_t concurrency) const {
  TRY(Ensure(name));
  return database_.Execute("UPDATE projects SET concurrency = ? WHERE name = ?",
                           {concurrency, name});
}

Result<> Projects::AllowWorkspaces(const std::string& name, bool allowed) const {
  TRY(Ensure(name));
  return database_.Execute("UPDATE projects SET has_workspaces = ? WHERE name = ?",
                           {std::int64_t{allowed ? 1 : 0}, name});
}

Result<NewApiKey> Projects::CreateKey(const std::string& project, const std::string& label) const {
  TRY(Ensure(project));
  const ApiKey entry{"sl_" + RandomHex(kIdBytes), project, ToUtf8(label), Now()};
  const std::string key = entry.id + "_" + RandomHex(kSecretBytes);
  TRY(database_.Execute("INSERT INTO api_keys VALUES (?, ?, ?, ?, ?)",
                        {entry.id, project, Sha256Hex(key), entry.label, entry.created_at}));
  return NewApiKey{entry, key};
}

Result<std::vector<ApiKey>> Projects::ListKeys() const {
  const SqlRows rows = TRY(
      database_.Query("SELECT id, project, label, created_at FROM api_keys UNION ALL SELECT id, "
                      "project, label, created_at FROM access_keys ORDER BY project, created_at"));
  std::vector<ApiKey> keys;
  for (const SqlRow& row : rows) {
    keys.push_back({.id = row[0], .project = row[1], .label = row[2], .created_at = row.Time(3)});
  }
  return keys;
}

Result<> Projects::RevokeKey(const std::string& id_or_key) const {
  const SqlRows removed =
      TRY(database_.Query("DELETE FROM api_keys WHERE id = ? OR sha256 = ? RETURNING id",
                          {id_or_key, Sha256Hex(id_or_key)}));
  if (!removed.empty() ||
      !TRY(database_.Query("DELETE FROM access_keys WHERE id = ? RETURNING id", {id_or_key}))
           .empty())
    return {};
  return Fail("there is no such key", ErrorKind::kNotFound);
}

Result<Project> Projects::Authenticate(std::string_view key, std::string_view operators_key) const {
  if (SecretsMatch(key, operators_key)) return Get(std::string(kDefaultProject));
  const SqlRows rows = TRY(database_.Query(
      SelectProjects("JOIN api_keys ON name = project WHERE sha256 = ?"), {Sha256Hex(key)}));
  if (rows.empty()) return Fail("the API key is wrong", ErrorKind::kUnauthorized);
  return ProjectOf(rows[0]);
}

}  // namespace sandlot
