// The records, in SQLite or PostgreSQL; queries keep to what both take. Any thread may call; calls
// block, so the event loop leaves them to Workers. What a call or a transaction wrote is on disk
// when it returns.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/wall_time.h"

namespace sandlot {

struct SqlBytes {
  std::string_view bytes;
};

using SqlValue = std::variant<std::int64_t, std::uint64_t, WallTime, std::string_view, SqlBytes>;

// NULL reads as empty, or as 0.
struct SqlRow {
  std::int64_t Integer(std::size_t column) const;
  WallTime Time(std::size_t column) const;
  const std::string& operator[](std::size_t column) const { return columns.at(column); }

  std::vector<std::string> columns;
};

using SqlRows = std::vector<SqlRow>;

class Database {
 public:
  virtual ~Database() = default;

  // Each "?" takes one of `values`. `sql` must not hold users' text. A server that is away is
  // kUnavailable, and a write may then have taken place.
  virtual Result<SqlRows> Query(const std::string& sql, const std::vector<SqlValue>& values) = 0;
  Result<SqlRows> Query(const std::string& sql) { return Query(sql, {}); }
  Result<> Execute(const std::string& sql, const std::vector<SqlValue>& values = {});

  // All or nothing. Those with the same `turn`, unless that is empty, do not overlap.
  using Body = std::function<Result<>()>;
  virtual Result<> Transact(std::string_view turn, const Body& body) = 0;
  Result<> Transact(const Body& body) { return Transact("", body); }

  // Whether other daemons may be using it.
  virtual bool is_shared() const = 0;

  // Brings the schema up to date.
  Result<> Migrate();

 private:
  virtual Result<std::size_t> ReadVersion() = 0;
  virtual Result<> TakeStep(std::string script, std::size_t to_version) = 0;
};

// Opens every file that it will ever need, so it goes on working once the caller has dropped its
// privileges.
Result<std::unique_ptr<Database>> OpenSqlite(const std::string& path);

// A call waits for the server no longer than `patience`, and not at all while it is known to be
// away.
Result<std::unique_ptr<Database>> OpenPostgres(const std::string& url, Seconds patience);

}  // namespace sandlot
