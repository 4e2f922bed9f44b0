// Adds a workspace's or a volume's disk to a backup, as a power cut would leave it just after a
// `sync`. Whatever runs on it is frozen meanwhile.
#pragma once

#include "backup/backup_file.h"
#include "image/progress.h"

namespace sandlot {

// `directory` is that of all disks, which must be held. It fails with kWorkspaceFailed for a fault
// of this disk alone.
Result<> CopyDisk(const std::string& directory, const std::string& name, BackupWriter& writer,
                  Progress& progress);

}  // namespace sandlot
