// SQLite's records as they are at one moment, while a daemon goes on writing.
#pragma once

#include "base/unique_fd.h"
#include "store/database.h"

namespace sandlot {

class SqliteSnapshot {
 public:
  // It migrates nothing, and so fails for any schema but the present one.
  static Result<SqliteSnapshot> Take(const std::string& path);

  Database& database() const { return *database_; }

  // Gives a copy in a file with no name, on that directory's disk.
  Result<UniqueFd> CopyInto(const std::string& directory) const;

 private:
  explicit SqliteSnapshot(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  std::unique_ptr<Database> database_;
};

}  // namespace sandlot
