#include "function/functions.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

std::string SealContext(const Function& function) {
  return fmt::format("function/{}/{}", function.project, function.name);
}

std::optional<Secrets> EnvironmentIn(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  Secrets environment;
  for (auto members = Json::FromTrustedText(*text).Items(); const auto member = members.Next();)
    environment[member->name] = member->value.String();
  return environment;
}

std::unexpected<Error> NoSuchFunction(const std::string& name) {
  return Fail("Function not found: " + Abbreviate(name, 200), ErrorKind::kNotFound);
}

}  // namespace

Result<std::vector<Function>> Functions::Select(Database& database, const std::string& condition,
                                                const std::vector<SqlValue>& values) const {
  const SqlRows rows =
      TRY(database.Query("SELECT project, name, code, code_size, code_sha256, updated_at, "
                         "settings, sealed_environment FROM functions WHERE project = ? AND " +
                             condition,
                         values));
  std::vector<Function> functions;
  for (const SqlRow& row : rows) {
    Function& function =
        functions.emplace_back(Function{.project = row[0],
                                        .name = row[1],
                                        .code = row[2],
                                        .code_size = static_cast<std::uint64_t>(row.Integer(3)),
                                        .code_sha256 = row[4],
                                        .updated_at = row.Time(5),
                                        .settings = Json::FromTrustedText(row[6])});
    function.environment =
        EnvironmentIn(Unseal(storage_.vault().key(), SealContext(function), row[7]));
  }
  return functions;
}

Result<Function> Functions::FindIn(Database& database, const std::string& project,
                                   const std::string& name) const {
  std::vector<Function> found = TRY(Select(database, "name = ?", {project, name}));
  if (found.empty()) return NoSuchFunction(name);
  return std::move(found.front());
}

Result<Function> Functions::Find(const std::string& project, const std::string& name) const {
  return FindIn(storage_.reader(), project, name);
}

Result<std::vector<Function>> Functions::List(const std::string& project, const std::string& after,
                                              std::uint64_t most) const {
  return Select(storage_.database(), "name > ? ORDER BY name LIMIT ?", {project, after, most});
}

// An environment that could not be unsealed stays as it is, for when the right key is back.
Result<> Functions::Write(Function& function) const {
  function.updated_at = Now();
  const std::string sealed =
      Seal(storage_.vault().key(), SealContext(function),
           JsonWriter().Object(function.environment.value_or(Secrets())).Take());
  return storage_.database().Execute(
      fmt::format(
          "INSERT INTO functions VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (project, name) DO "
          "UPDATE SET code = excluded.code, code_size = excluded.code_size, code_sha256 = "
          "excluded.code_sha256, updated_at = excluded.updated_at, settings = excluded.settings{}",
          function.environment ? ", sealed_environment = excluded.sealed_environment" : ""),
      {function.project, function.name, function.code, function.code_size, function.code_sha256,
       function.updated_at, function.settings.text(), SqlBytes{sealed}});
}

Result<> Functions::StoreCode(Function& function, std::string_view zip,
                              const Database::Body& record) {
  const std::unique_ptr<Blobs::Draft> draft =
      TRY(storage_.functions().Create(NewId("code_") + ".zip"));
  TRY(draft->Write(zip));
  TRY(folders_.Unpack(draft->name(), TRY(draft->Reopen()).get()));
  function.code = draft->name();
  function.code_size = zip.size();
  function.code_sha256 = Base64(Sha256Bytes(zip));
  const Result<> stored = storage_.functions().Commit(
      std::array<const Blobs::Draft*, 1>{draft.get()},
      [&] { return storage_.database().Transact("functions", record); });
  if (!stored) folders_.Forget(draft->name());
  return stored;
}

void Functions::DropCode(const std::string& code) {
  std::ignore = storage_.functions().Remove(code);
  folders_.Forget(code);
}

Result<Function> Functions::Create(Function function, std::string_view zip) {
  TRY(StoreCode(function, zip, [&]() -> Result<> {
    const Result<Function> namesake = FindIn(storage_.database(), function.project, function.name);
    if (Is(namesake, ErrorKind::kNotFound)) return Write(function);
    TRY(namesake);
    return Fail("Function already exist: " + function.name, ErrorKind::kConflict);
  }));
  return function;
}

Result<Function> Functions::ReplaceCode(const std::string& project, const std::string& name,
                                        std::string_view zip) {
  Function function = TRY(FindIn(storage_.database(), project, name));
  std::string replaced;
  TRY(StoreCode(function, zip, [&]() -> Result<> {
    const Function present = TRY(FindIn(storage_.database(), project, name));
    replaced = present.code;
    function.settings = present.settings;
    function.environment = present.environment;
    return Write(function);
  }));
  DropCode(replaced);
  return function;
}

Result<Function> Functions::Change(const std::string& project, const std::string& name,
                                   const std::function<Result<>(Function&)>& change) {
  Function function;
  TRY(storage_.database().Transact("functions", [&]() -> Result<> {
    function = TRY(FindIn(storage_.database(), project, name));
    TRY(change(function));
    return Write(function);
  }));
  return function;
}

Result<> Functions::Delete(const std::string& project, const std::string& name) {
  SqlRows removed;
  TRY(storage_.database().Transact("functions", [&]() -> Result<> {
    removed = TRY(storage_.database().Query(
        "DELETE FROM functions WHERE project = ? AND name = ? RETURNING code", {project, name}));
    return {};
  }));
  if (removed.empty()) return NoSuchFunction(name);
  DropCode(removed[0][0]);
  return {};
}

Result<CodeFolders::Folder> Functions::Unpack(const Function& function) {
  if (CodeFolders::Folder folder = FolderOf(function)) return folder;
  const Result<UniqueFd> zip = storage_.functions().Read(function.code);
  if (Is(zip, ErrorKind::kNotFound))
    return Unavailable("the function's code has just been replaced, or is lost");
  if (!zip) return std::unexpected(zip.error());
  return folders_.Unpack(function.code, zip->get());
}

}  // namespace sandlot
