#include <fmt/core.h>
#include <sqlite3.h>

#include <map>
#include <mutex>

#include "base/crypto.h"
#include "base/files.h"
#include "store/database.h"
#include "store/migrations.h"
#include "store/sqlite_snapshot.h"

namespace sandlot {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&::sqlite3_finalize)>;

constexpr int kBusyMilliseconds = 30'000;  // The command line writes too.

struct Binder {
  // SQLite takes a null pointer for NULL, and an empty view may have one.
  static const char* Data(std::string_view text) { return text.empty() ? "" : text.data(); }

  int operator()(std::integral auto number) const {
    return ::sqlite3_bind_int64(statement, index, static_cast<std::int64_t>(number));
  }
  int operator()(WallTime time) const { return (*this)(time.time_since_epoch().count()); }
  int operator()(std::string_view text) const {
    return ::sqlite3_bind_text64(statement, index, Data(text), text.size(), nullptr, SQLITE_UTF8);
  }
  int operator()(SqlBytes value) const {
    return ::sqlite3_bind_blob64(statement, index, Data(value.bytes), value.bytes.size(), nullptr);
  }

  sqlite3_stmt* statement;
  int index;
};

SqlRow ReadRow(sqlite3_stmt* statement) {
  SqlRow row;
  for (int column = 0; column < ::sqlite3_column_count(statement); ++column) {
    const auto* bytes = static_cast<const char*>(::sqlite3_column_blob(statement, column));
    row.columns.emplace_back(bytes, bytes + ::sqlite3_column_bytes(statement, column));
  }
  return row;
}

class Sqlite final : public Database {
 public:
  Result<> Connect(const std::string& path) {
    sqlite3* opened = nullptr;
    const int status = ::sqlite3_open(path.c_str(), &opened);
    connection_.reset(opened);
    if (status != SQLITE_OK) return Failure();
    ::sqlite3_busy_timeout(opened, kBusyMilliseconds);
    return {};
  }

  Result<> Open(const std::string& path) {
    TRY(Connect(path));
    TRY(RunScript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
        "PRAGMA journal_size_limit = 16777216"));
    return Migrate();
  }

  // Until the connection is closed, it reads what there is now.
  Result<> OpenSnapshot(const std::string& path) {
    TRY(Connect(path));
    TRY(RunScript("PRAGMA temp_store = MEMORY; BEGIN"));
    const std::size_t version = TRY(ReadVersion());
    if (version == Migrations().size()) return {};
    return Fail(
        fmt::format("it has schema {} and this Sandlot has {}; use the daemon's own version",
                    version, Migrations().size()));
  }

  // The name is removed before anything is written. With no journal, SQLite does not mind.
  Result<UniqueFd> CopyTo(const std::string& path) {
    UniqueFd file = TRY(sandlot::Open(path, O_RDONLY | O_CREAT | O_EXCL));
    Sqlite copy;
    Result<> ready = copy.Connect(path);
    if (ready) ready = copy.RunScript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    ::unlink(path.c_str());
    TRY(ready);
    sqlite3_backup* backup =
        ::sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
    if (backup == nullptr) return copy.Failure();
    const int status = ::sqlite3_backup_step(backup, -1);
    ::sqlite3_backup_finish(backup);
    if (status == SQLITE_DONE) return file;
    return Fail(fmt::format("cannot copy the database: {}", ::sqlite3_errstr(status)),
                status == SQLITE_FULL ? ErrorKind::kStorageFull : ErrorKind::kInternal);
  }

  Result<SqlRows> Query(const std::string& sql, const std::vector<SqlValue>& values) override {
    const std::lock_guard lock(mutex_);
    const Statement statement(TRY(Prepare(sql)), ::sqlite3_reset);
    for (int index = 0; const SqlValue& value : values) {
      if (std::visit(Binder{statement.get(), ++index}, value) != SQLITE_OK) return Failure();
    }
    SqlRows rows;
    for (int status = 0; (status = ::sqlite3_step(statement.get())) != SQLITE_DONE;) {
      if (status != SQLITE_ROW) return Failure();
      rows.push_back(ReadRow(statement.get()));
    }
    return rows;
  }

  // None overlaps with any other call.
  Result<> Transact(std::string_view /*turn*/, const Body& body) override {
    const std::lock_guard lock(mutex_);
    TRY(Execute("BEGIN IMMEDIATE"));
    Result<> outcome = body();
    if (outcome) outcome = Execute("COMMIT");
    if (!outcome) std::ignore = Execute("ROLLBACK");  // Some errors have done that already.
    return outcome;
  }

  bool is_shared() const override { return false; }

 private:
  Result<std::size_t> ReadVersion() override {
    return TRY(Query("PRAGMA user_version", {})).at(0).Integer(0);
  }

  Result<> TakeStep(std::string script, std::size_t to_version) override {
    return RunScript(fmt::format("{}PRAGMA user_version = {}", script, to_version));
  }

  std::unexpected<Error> Failure() const {
    const int code = ::sqlite3_errcode(connection_.get());
    const int cause = code == SQLITE_IOERR ? ::sqlite3_system_errno(connection_.get()) : 0;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
      return Fail("cannot write to the database: the disk of server.data_dir is full",
                  ErrorKind::kStorageFull);
    }
    return Fail(fmt::format("cannot use the database: {}", ::sqlite3_errmsg(connection_.get())));
  }

  Result<sqlite3_stmt*> Prepare(const std::string& sql) {
    if (const auto known = statements_.find(sql); known != statements_.end())
      return known->second.get();
    sqlite3_stmt* statement = nullptr;
    if (::sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
      return Failure();
    statements_.emplace(sql, Statement(statement, ::sqlite3_finalize));
    return statement;
  }

  Result<> RunScript(const std::string& sql) const {
    if (::sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      return Failure();
    return {};
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, ::sqlite3_close};
  std::recursive_mutex mutex_;
  std::map<std::string, Statement> statements_;
};

}  // namespace

Result<std::unique_ptr<Database>> OpenSqlite(const std::string& path) {
  // SQLite gives its other files this one's mode.
  if (!Exists(path)) TRY(Open(path, O_WRONLY | O_CREAT));
  auto database = std::make_unique<Sqlite>();
  if (const Result<> ready = database->Open(path); !ready)
    return Fail(path + ": " + ready.error().message);
  return database;
}

Result<SqliteSnapshot> SqliteSnapshot::Take(const std::string& path) {
  auto database = std::make_unique<Sqlite>();
  if (const Result<> ready = database->OpenSnapshot(path); !ready)
    return Fail(path + ": " + ready.error().message);
  return SqliteSnapshot(std::move(database));
}

Result<UniqueFd> SqliteSnapshot::CopyInto(const std::string& directory) const {
  return static_cast<Sqlite&>(*database_).CopyTo(directory + "/.sandlot-" + RandomHex(8));
}

}  // namespace sandlot
