// What the build embeds for guests.
#pragma once

#include <vector>

#include "base/embedded_file.h"

namespace sandlot {

std::vector<EmbeddedFile> GuestFiles();  // The runners, for kGuestFilesDirectory.
std::vector<EmbeddedFile> AgentProgram();

}  // namespace sandlot
