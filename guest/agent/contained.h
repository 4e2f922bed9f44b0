// What the agent does for itself in an engine's container, where no launcher has prepared it.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot::agent {

// Engines mount the container's own cgroups, if any, where this looks.
std::vector<UniqueFd> OwnCgroups();

Result<> ApplyFilterFile(const char* path);

// So that commands cannot end it by mistake.
void IgnoreSignals();

// Unless it is PID 1 itself, ties that to this process. Only the first caller succeeds.
Result<> TakeContainer();

// Leaves the descriptors as channel/agent.h has them, and gives the one to write the channel to.
Result<UniqueFd> SettleInWorkspace();

// The two other jobs of channel/container.h.
Result<> WaitAsInit();
Result<> LayOutVolume(const std::string& path);

}  // namespace sandlot::agent
