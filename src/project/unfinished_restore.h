// A data directory has this file from the start of a restore until that is whole.
#pragma once

#include "base/files.h"

namespace sandlot {

inline constexpr const char* kUnfinishedRestore = "restore-unfinished";

inline bool HasUnfinishedRestore(const std::string& data_directory) {
  return Exists(data_directory + "/" + kUnfinishedRestore);
}

}  // namespace sandlot
