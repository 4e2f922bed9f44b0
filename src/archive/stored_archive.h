// An archive in the blob store, as records describe it.
#pragma once

#include <string>

#include "archive/format.h"
#include "base/json.h"

namespace sandlot {

struct StoredArchive {
  static StoredArchive From(const Json& json);
  Json ToJson() const;  // Null if there is none.

  std::string name;  // Empty if there is none.
  std::string sha256;
  std::uint64_t size = 0;
  ArchiveTotals totals;
};

}  // namespace sandlot
