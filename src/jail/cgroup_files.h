// One cgroup's files, on v1 or v2.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "jail/host_cgroups.h"
#include "jail/spec.h"

namespace sandlot {

Result<> MakeCgroup(const std::string& path, mode_t mode = 0755);

// Applies those of the limits that this hierarchy has controllers for.
Result<> MakeLimitedCgroup(const Hierarchy& hierarchy, const std::string& path,
                           const SlotLimits& limits);
Result<> LimitMemory(const Hierarchy& hierarchy, const std::string& path, MiB limit);

const char* CpuShareFile(bool v1);

// To the usual share divided by `divisor`. The directories are one cgroup's, in each hierarchy.
bool SetCpuShare(std::span<const UniqueFd> directories, bool v1, std::uint32_t divisor);

// For the children of `path`, on v2.
Result<> EnableControllers(const std::string& path);

// A process with one thread joins the cgroup by writing "0" to this.
std::string JoinFile(const Hierarchy& hierarchy, const std::string& path);

std::vector<std::string> ChildCgroups(const std::string& path);

// On v1 a frozen process does not even die. Harmless in any other hierarchy.
void ThawCgroups(const std::string& path);

// Removes `path` and all beneath it, once their processes have ended.
Result<> RemoveCgroups(const std::string& path, Seconds patience);

}  // namespace sandlot
