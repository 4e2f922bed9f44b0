// The blobs and disks that records name. Those that the next start would only remove are left out.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "store/database.h"

namespace sandlot {

inline constexpr std::array kBlobFolders{"files", "archives", "functions"};

struct BackupInventory {
  std::vector<std::string> blobs;  // As FOLDER/NAME.
  std::vector<std::string> disks;
  std::vector<std::string> disks_elsewhere;  // With an engine or a provider.
};

Result<BackupInventory> ListBlobsAndDisks(Database& database);

}  // namespace sandlot
