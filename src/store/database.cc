#include "store/database.h"

#include <fmt/core.h>

#include "base/text.h"
#include "store/migrations.h"

namespace sandlot {

std::int64_t SqlRow::Integer(std::size_t column) const {
  return ParseNumber<std::int64_t>(columns.at(column)).value_or(0);
}

WallTime SqlRow::Time(std::size_t column) const {
  return WallTime(WallTime::duration(Integer(column)));
}

Result<> Database::Execute(const std::string& sql, const std::vector<SqlValue>& values) {
  TRY(Query(sql, values));
  return {};
}

Result<> Database::Migrate() {
  const auto read_version = [this]() -> Result<std::size_t> {
    const std::size_t version = TRY(ReadVersion());
    if (version <= Migrations().size()) return version;
    return Fail(fmt::format("a newer Sandlot wrote it (schema {}; this one knows {})", version,
                            Migrations().size()));
  };
  if (TRY(read_version()) == Migrations().size()) return {};
  return Transact("schema", [&]() -> Result<> {
    // Another process may have been quicker.
    for (std::size_t version = TRY(read_version()); version < Migrations().size(); ++version)
      TRY(TakeStep(Migrations()[version], version + 1));
    return {};
  });
}

}  // namespace sandlot
