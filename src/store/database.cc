#include "store/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <map>
#include <mutex>

#include "base/files.h"
#include "base/text.h"
#include "store/migrations.h"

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

}  // namespace

std::int64_t SqlRow::Integer(std::size_t column) const {
  return ParseNumber<std::int64_t>(columns.at(column)).value_or(0);
}

WallTime SqlRow::Time(std::size_t column) const {
  return WallTime(WallTime::duration(Integer(column)));
}

struct Database::State {
  ~State() {
    statements.clear();
    ::sqlite3_close(connection);
  }

  std::unexpected<Error> Failure() const {
    const int code = ::sqlite3_errcode(connection);
    const int cause = code == SQLITE_IOERR ? ::sqlite3_system_errno(connection) : 0;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
      return Fail("cannot write to the database: the disk of server.data_dir is full",
                  ErrorKind::kStorageFull);
    }
    return Fail(fmt::format("cannot use the database: {}", ::sqlite3_errmsg(connection)));
  }

  Result<sqlite3_stmt*> Prepare(const std::string& sql) {
    if (const auto known = statements.find(sql); known != statements.end()) {
      return known->second.get();
    }
    sqlite3_stmt* statement = nullptr;
    if (::sqlite3_prepare_v2(connection, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
      return Failure();
    }
    statements.emplace(sql, Statement(statement, ::sqlite3_finalize));
    return statement;
  }

  Result<> RunScript(const char* sql) const {
    if (::sqlite3_exec(connection, sql, nullptr, nullptr, nullptr) != SQLITE_OK) return Failure();
    return {};
  }

  sqlite3* connection = nullptr;
  std::recursive_mutex mutex;
  std::map<std::string, Statement> statements;
};

Database::Database() : state_(std::make_unique<State>()) {}
Database::~Database() = default;

Result<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  // SQLite gives its other files this one's mode.
  if (!Exists(path)) TRY(sandlot::Open(path, O_WRONLY | O_CREAT));
  auto database = std::make_unique<Database>();
  State& state = *database->state_;
  const auto set_up = [&]() -> Result<> {
    if (::sqlite3_open(path.c_str(), &state.connection) != SQLITE_OK) return state.Failure();
    ::sqlite3_busy_timeout(state.connection, kBusyMilliseconds);
    TRY(state.RunScript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
        "PRAGMA journal_size_limit = 16777216"));
    return database->Migrate();
  };
  if (const Result<> ready = set_up(); !ready) return Fail(path + ": " + ready.error().message);
  return database;
}

Result<> Database::Migrate() {
  const auto read_version = [this]() -> Result<std::size_t> {
    const std::size_t version = TRY(Query("PRAGMA user_version")).at(0).Integer(0);
    if (version <= Migrations().size()) return version;
    return Fail(fmt::format("a newer Sandlot wrote it (schema {}; this one knows {})", version,
                            Migrations().size()));
  };
  if (TRY(read_version()) == Migrations().size()) return {};
  return Transact([&]() -> Result<> {
    // Another process may have been quicker.
    for (const char* step : Migrations().subspan(TRY(read_version()))) TRY(state_->RunScript(step));
    return state_->RunScript(fmt::format("PRAGMA user_version = {}", Migrations().size()).c_str());
  });
}

Result<SqlRows> Database::Query(const std::string& sql, const std::vector<SqlValue>& values) {
  const std::lock_guard lock(state_->mutex);
  const Statement statement(TRY(state_->Prepare(sql)), ::sqlite3_reset);
  for (int index = 0; const SqlValue& value : values) {
    if (std::visit(Binder{statement.get(), ++index}, value) != SQLITE_OK) return state_->Failure();
  }
  SqlRows rows;
  for (int status = 0; (status = ::sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (status != SQLITE_ROW) return state_->Failure();
    rows.push_back(ReadRow(statement.get()));
  }
  return rows;
}

Result<> Database::Execute(const std::string& sql, const std::vector<SqlValue>& values) {
  TRY(Query(sql, values));
  return {};
}

Result<> Database::Transact(const std::function<Result<>()>& body) {
  const std::lock_guard lock(state_->mutex);
  TRY(Execute("BEGIN IMMEDIATE"));
  Result<> outcome = body();
  if (outcome) outcome = Execute("COMMIT");
  if (!outcome) std::ignore = Execute("ROLLBACK");  // Some errors have done that already.
  return outcome;
}

}  // namespace sandlot
