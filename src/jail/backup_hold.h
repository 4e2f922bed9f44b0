// While a backup is being taken, a disk that is removed only moves to `removed` among the others.
// So every disk that the backup's records name is still there when its turn comes.
// `directory` is that of all disks.
#pragma once

#include <string>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

// For the backup. It waits for any other, and the hold lasts as long as the descriptor.
Result<UniqueFd> HoldDisks(const std::string& directory);
Result<UniqueFd> OpenHeldDisk(const std::string& directory, const std::string& name);

// For the launcher. The second waits until the backup has ended, unless another is waiting.
Result<> RemoveOrHoldDisk(const std::string& directory, const std::string& name);
void RemoveHeldDisks(const std::string& directory);

}  // namespace sandlot
