// One connection to PostgreSQL, for one thread at a time. Its source is the only file that sees
// libpq.
#pragma once

#include "store/database.h"

struct pg_conn;  // NOLINT(readability-identifier-naming)

namespace sandlot {

class PostgresConnection {
 public:
  static Result<PostgresConnection> Open(const std::string& url, Seconds patience);

  // Without values, `sql` may be several statements.
  Result<SqlRows> Query(const std::string& sql, const std::vector<SqlValue>& values,
                        Seconds patience);

  // False once it has failed, or the server has hung up.
  bool IsSound();

 private:
  explicit PostgresConnection(pg_conn* connection);

  Result<> AwaitResult(Clock::time_point deadline);
  std::unexpected<Error> Lose(std::string_view cause);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace sandlot
