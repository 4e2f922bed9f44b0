#include "project/vault.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kMaxValueBytes = 65536;

// Ties a value to its row, so that it cannot be moved to another project.
std::string Context(std::string_view project, std::string_view name) {
  return fmt::format("secret/{}/{}", project, name);
}

std::string ContextOf(const AccessKey& key) {
  return fmt::format("access/{}/{}", key.project, key.id);
}

Result<> Check(const std::string& name, std::string_view value) {
  if (!IsPlainName(name, "_", 128) || (name[0] >= '0' && name[0] <= '9')) {
    return Invalid(Quoted(name) +
                   " cannot name an environment variable: use up to 128 letters, digits and _, "
                   "and no digit first");
  }
  if (value.empty() || value.contains('\0') || !IsUtf8(value)) {
    return Invalid("a secret's value must be UTF-8 text, not empty and without NUL");
  }
  if (value.size() > kMaxValueBytes) {
    return Fail(fmt::format("a secret has at most {} bytes", kMaxValueBytes), ErrorKind::kTooLarge);
  }
  return {};
}

}  // namespace

Json Vault::Entry::ToJson() const {
  JsonWriter json;
  json.BeginObject().Member("name", name).Member("updated_at", FormatTime(updated_at));
  return json.EndObject().TakeJson();
}

Result<> Vault::CheckKey(Opener opener) const {
  const auto fits = [this](const SqlRows& rows) {
    return !rows.empty() && Unseal(key_, "check", rows[0][0]);
  };
  if (fits(TRY(database_.Query("SELECT sealed FROM vault")))) return {};
  return database_.Transact("vault", [&]() -> Result<> {
    const SqlRows old = TRY(database_.Query("DELETE FROM vault RETURNING sealed"));
    const bool has_secrets =
        !TRY(database_.Query("SELECT 1 FROM secrets UNION ALL SELECT 1 FROM access_keys LIMIT 1"))
             .empty();
    if (!old.empty() && !fits(old) && (has_secrets || opener == Opener::kCommand)) {
      return Fail(
          "cannot decrypt the secrets: SANDLOT_VAULT_KEY, or else vault-key in the data directory "
          "or the bucket, is not the key that the daemon has used. If that is lost, `sandlot "
          "secret delete` them, and `sandlot key revoke` each access key");
    }
    const std::string sealed = Seal(key_, "check", "");
    return database_.Execute("INSERT INTO vault VALUES (?)", {SqlBytes{sealed}});
  });
}

Result<Vault::Entry> Vault::Put(const std::string& project, const std::string& name,
                                std::string_view value) const {
  TRY(Check(name, value));
  Entry entry{.name = name, .updated_at = Now()};
  const std::string sealed = Seal(key_, Context(project, name), value);
  TRY(database_.Transact("vault", [&]() -> Result<> {
    const SqlRows others = TRY(database_.Query(
        "SELECT count(*) FROM secrets WHERE project = ? AND name != ?", {project, name}));
    if (std::cmp_greater_equal(others[0].Integer(0), kMaxSecretsPerProject)) {
      return Fail(fmt::format("a project has at most {} secrets", kMaxSecretsPerProject),
                  ErrorKind::kTooLarge);
    }
    return database_.Execute(
        "INSERT INTO secrets VALUES (?, ?, ?, ?) ON CONFLICT (project, name) DO UPDATE SET "
        "updated_at = excluded.updated_at, sealed = excluded.sealed",
        {project, name, entry.updated_at, SqlBytes{sealed}});
  }));
  return entry;
}

Result<std::vector<Vault::Entry>> Vault::List(const std::string& project) const {
  const SqlRows rows = TRY(database_.Query(
      "SELECT name, updated_at FROM secrets WHERE project = ? ORDER BY name", {project}));
  std::vector<Entry> entries;
  for (const SqlRow& row : rows) entries.push_back({.name = row[0], .updated_at = row.Time(1)});
  return entries;
}

Result<> Vault::Delete(const std::string& project, const std::string& name) const {
  const SqlRows removed = TRY(database_.Query(
      "DELETE FROM secrets WHERE project = ? AND name = ? RETURNING name", {project, name}));
  if (removed.empty()) return Fail("there is no secret " + Quoted(name), ErrorKind::kNotFound);
  return {};
}

Result<Secrets> Vault::Reveal(const std::string& project) const {
  const SqlRows rows =
      TRY(database_.Query("SELECT name, sealed FROM secrets WHERE project = ?", {project}));
  Secrets secrets;
  for (const SqlRow& row : rows) {
    std::optional<std::string> value = Unseal(key_, Context(project, row[0]), row[1]);
    if (!value) return Fail("the secret " + row[0] + " is damaged; set it again");
    secrets[row[0]] = *std::move(value);
  }
  return secrets;
}

Result<AccessKey> Vault::CreateAccessKey(const std::string& project,
                                         const std::string& label) const {
  AccessKey key{
      .id = "SLAK" + AsciiUpper(RandomHex(8)), .project = project, .secret = RandomHex(20)};
  const std::string sealed = Seal(key_, ContextOf(key), key.secret);
  TRY(database_.Execute("INSERT INTO access_keys VALUES (?, ?, ?, ?, ?)",
                        {key.id, project, ToUtf8(label), Now(), SqlBytes{sealed}}));
  return key;
}

Result<AccessKey> Vault::FindAccessKey(const std::string& id) const {
  const SqlRows rows =
      TRY(database_.Query("SELECT project, sealed FROM access_keys WHERE id = ?", {id}));
  if (rows.empty()) return Fail("there is no access key " + Quoted(id), ErrorKind::kUnauthorized);
  AccessKey key{.id = id, .project = rows[0][0]};
  const std::optional<std::string> secret = Unseal(key_, ContextOf(key), rows[0][1]);
  if (!secret) return Fail("the access key " + id + " is damaged; make a new one");
  key.secret = *secret;
  return key;
}

}  // namespace sandlot
