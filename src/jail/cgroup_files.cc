#include "jail/cgroup_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"

namespace sandlot {
namespace {

constexpr double kCpuPeriodMicroseconds = 100'000;  // The kernel's default.

Result<> WriteIfPresent(const std::string& path, std::string_view content) {
  return Exists(path) ? WriteFile(path, content) : Result<>();
}

Result<> LimitCpu(const Hierarchy& hierarchy, const std::string& path, double cores) {
  const std::string quota = std::to_string(std::lround(cores * kCpuPeriodMicroseconds));
  if (!hierarchy.v1) return WriteFile(path + "/cpu.max", quota);
  const UniqueFd file = TRY(Open(path + "/cpu.cfs_quota_us", O_WRONLY));
  // v1 refuses a quota above that of a parent, whose lower one then holds.
  if (::write(file.get(), quota.data(), quota.size()) < 0 && errno != EINVAL) {
    return SystemError("limit the CPU of", path);
  }
  return {};
}

bool TryRemoving(const std::string& path) {
  for (const std::string& child : ChildCgroups(path)) TryRemoving(child);
  return ::rmdir(path.c_str()) == 0 || errno == ENOENT;
}

}  // namespace

Result<> MakeCgroup(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return SystemError("create", path);
  if (::chmod(path.c_str(), mode) != 0) return SystemError("set the mode of", path);
  return {};
}

Result<> LimitMemory(const Hierarchy& hierarchy, const std::string& path, MiB limit) {
  const std::string bytes = std::to_string(limit.bytes());
  if (!hierarchy.v1) {
    TRY(WriteFile(path + "/memory.max", bytes));
    return WriteIfPresent(path + "/memory.swap.max", "0");
  }
  // A little higher, so that the other limit is hit first. Newer kernels count no hits of this one.
  const auto limit_with_swap = [&] {
    return WriteIfPresent(path + "/memory.memsw.limit_in_bytes",
                          std::to_string(MiB{limit.count + 1}.bytes()));
  };
  // It may never be the lower of the two, so this works only when they are being raised.
  const bool is_raised = limit_with_swap().has_value();
  TRY(WriteFile(path + "/memory.limit_in_bytes", bytes));
  if (!is_raised) TRY(limit_with_swap());
  TRY(WriteIfPresent(path + "/memory.kmem.tcp.limit_in_bytes", bytes));
  return WriteFile(path + "/memory.swappiness", "0");
}

Result<> MakeLimitedCgroup(const Hierarchy& hierarchy, const std::string& path,
                           const SlotLimits& limits) {
  TRY(MakeCgroup(path));
  if (hierarchy.Has("memory")) TRY(LimitMemory(hierarchy, path, limits.memory));
  if (hierarchy.Has("cpu")) TRY(LimitCpu(hierarchy, path, limits.cpu_cores));
  if (hierarchy.Has("pids")) TRY(WriteFile(path + "/pids.max", std::to_string(limits.processes)));
  return {};
}

const char* CpuShareFile(bool v1) { return v1 ? "cpu.shares" : "cpu.weight"; }

bool SetCpuShare(std::span<const UniqueFd> directories, bool v1, std::uint32_t divisor) {
  const std::string weight =
      std::to_string(v1 ? std::max(1024 / divisor, 2U) : std::max(100 / divisor, 1U));
  return std::ranges::any_of(directories, [&](const UniqueFd& directory) {
    return Exists(CpuShareFile(v1), directory.get()) &&
           WriteFile(CpuShareFile(v1), weight, directory.get());
  });
}

Result<> EnableControllers(const std::string& path) {
  return WriteFile(path + "/cgroup.subtree_control", "+memory +pids +cpu");
}

std::string JoinFile(const Hierarchy& hierarchy, const std::string& path) {
  return path + (hierarchy.v1 ? "/tasks" : "/cgroup.procs");
}

std::vector<std::string> ChildCgroups(const std::string& path) {
  std::vector<std::string> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    if (entry.is_directory(ignored)) children.push_back(entry.path());
  }
  return children;
}

void ThawCgroups(const std::string& path) {
  if (!WriteFile(path + "/freezer.state", "THAWED")) return;
  for (const std::string& child : ChildCgroups(path)) ThawCgroups(child);
}

Result<> RemoveCgroups(const std::string& path, Seconds patience) {
  ThawCgroups(path);
  if (PollUntil([&] { return TryRemoving(path); }, patience)) return {};
  return Fail("the processes in " + path + " do not end");
}

}  // namespace sandlot
