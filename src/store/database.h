// The records, in SQLite. Any thread may call; calls block, so the event loop leaves them to
// Workers. What a call or a transaction wrote is on disk when it returns.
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
  // Opens every file that it will ever need, so it goes on working once the caller has dropped its
  // privileges. Brings the schema up to date.
  static Result<std::unique_ptr<Database>> Open(const std::string& path);

  Database();
  ~Database();

  // Each "?" takes one of `values`. `sql` must not hold users' text.
  Result<SqlRows> Query(const std::string& sql, const std::vector<SqlValue>& values = {});
  Result<> Execute(const std::string& sql, const std::vector<SqlValue>& values = {});

  // All or nothing, and no other call comes between.
  Result<> Transact(const std::function<Result<>()>& body);

 private:
  struct State;

  Result<> Migrate();

  std::unique_ptr<State> state_;
};

}  // namespace sandlot
