#include <fmt/core.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "base/text.h"
#include "store/postgres_connection.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostConnections = 6;
constexpr Milliseconds kReconnectPause{200};
constexpr Seconds kMigrationPatience{3600};

// So that a replica which stalls within one holds up no other for long.
constexpr const char* kBegin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'";

class Postgres final : public Database {
 public:
  Postgres(std::string url, Seconds patience, PostgresConnection first)
      : url_(std::move(url)), patience_(patience) {
    idle_.push_back(std::move(first));
  }

  Result<SqlRows> Query(const std::string& sql, const std::vector<SqlValue>& values) override {
    if (PostgresConnection* held = OfTransaction()) return held->Query(sql, values, patience_);
    PostgresConnection connection = TRY(Take());
    Result<SqlRows> rows = connection.Query(sql, values, patience_);
    GiveBack(std::move(connection), rows ? Error() : rows.error());
    return rows;
  }

  Result<> Transact(std::string_view turn, const Body& body) override {
    PostgresConnection connection = TRY(Take());
    SetTransaction(&connection);
    Result<> outcome = Execute(kBegin);
    if (outcome && !turn.empty())
      outcome = Execute("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", {turn});
    if (outcome) outcome = body();
    if (outcome) outcome = Execute("COMMIT");
    if (!outcome) std::ignore = Execute("ROLLBACK");
    SetTransaction(nullptr);
    GiveBack(std::move(connection), outcome ? Error() : outcome.error());
    return outcome;
  }

  bool is_shared() const override { return true; }

 private:
  Result<std::size_t> ReadVersion() override {
    const SqlRows tables =
        TRY(Query("SELECT 1 FROM pg_tables WHERE tablename = 'schema_steps' AND schemaname = "
                  "current_schema()",
                  {}));
    return tables.empty()
               ? 0
               : TRY(Query("SELECT max(version) FROM schema_steps", {})).at(0).Integer(0);
  }

  Result<> TakeStep(std::string script, std::size_t to_version) override {
    // Ids and cursors are compared byte by byte.
    for (const auto& [from, to] :
         {std::pair{" INTEGER", " BIGINT"}, {" BLOB", " BYTEA"}, {" TEXT", R"( TEXT COLLATE "C")"}})
      script = ReplaceAll(script, from, to);
    TRY(OfTransaction()->Query(
        fmt::format("{}CREATE TABLE IF NOT EXISTS schema_steps (version BIGINT);"
                    "INSERT INTO schema_steps VALUES ({})",
                    script, to_version),
        {}, kMigrationPatience));
    return {};
  }

  PostgresConnection* OfTransaction() {
    const std::scoped_lock lock(mutex_);
    return transactions_[std::this_thread::get_id()];
  }

  void SetTransaction(PostgresConnection* connection) {
    const std::scoped_lock lock(mutex_);
    transactions_[std::this_thread::get_id()] = connection;
  }

  Result<PostgresConnection> Take() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [this] { return outage_ || taken_ < kMostConnections; });
    if (outage_) return std::unexpected(*outage_);
    ++taken_;
    while (!idle_.empty()) {
      PostgresConnection connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection.IsSound()) return connection;
    }
    lock.unlock();
    Result<PostgresConnection> opened = PostgresConnection::Open(url_, patience_);
    if (!opened) GiveBack(std::nullopt, opened.error());
    return opened;
  }

  // During an outage only one thread waits for the server, and nobody waits for that.
  void GiveBack(std::optional<PostgresConnection> connection, const Error& error) {
    const std::scoped_lock lock(mutex_);
    --taken_;
    freed_.notify_all();
    if (connection && connection->IsSound()) return idle_.push_back(*std::move(connection));
    if (outage_ || error.kind != ErrorKind::kUnavailable) return;
    outage_ = error;
    idle_.clear();
    reconnecting_ = std::jthread([this](const std::stop_token& stop) { Reconnect(stop); });
  }

  void Reconnect(const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kReconnectPause)) {
      Result<PostgresConnection> opened = PostgresConnection::Open(url_, patience_);
      const std::scoped_lock lock(mutex_);
      outage_ = opened ? std::nullopt : std::optional(opened.error());
      if (opened) return idle_.push_back(*std::move(opened));
    }
  }

  std::string url_;
  Seconds patience_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<PostgresConnection> idle_;
  std::size_t taken_ = 0;
  std::map<std::thread::id, PostgresConnection*> transactions_;
  std::optional<Error> outage_;
  std::jthread reconnecting_;
};

}  // namespace

Result<std::unique_ptr<Database>> OpenPostgres(const std::string& url, Seconds patience) {
  auto database =
      std::make_unique<Postgres>(url, patience, TRY(PostgresConnection::Open(url, patience)));
  if (const Result<> ready = database->Migrate(); !ready)
    return Fail("database: " + ready.error().message);
  return database;
}

}  // namespace sandlot
