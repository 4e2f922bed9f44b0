#include "jail/cgroup_tree.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cmath>
#include <filesystem>
#include <thread>

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kTopPrefix = "sandlot-";
constexpr std::size_t kRandomBytes = 6;
constexpr std::string_view kLeaf = "/sandlot.host";
constexpr double kCpuPeriodMicroseconds = 100'000;  // The kernel's default.

Result<> MakeCgroup(const std::string& path, mode_t mode = 0755) {
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return SystemError("create", path);
  if (::chmod(path.c_str(), mode) != 0) return SystemError("set the mode of", path);
  return {};
}

std::vector<std::filesystem::path> Children(const std::string& path) {
  std::vector<std::filesystem::path> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    if (entry.is_directory(ignored)) children.push_back(entry.path());
  }
  return children;
}

// Fails while any process is still inside.
bool RemoveTree(const std::string& path) {
  for (const auto& child : Children(path)) RemoveTree(child);
  return ::rmdir(path.c_str()) == 0 || errno == ENOENT;
}

void RemoveAbandonedTrees(const std::string& parent) {
  for (const auto& child : Children(parent)) {
    const std::string name = child.filename();
    if (!name.starts_with(kTopPrefix) || name.size() != kTopPrefix.size() + (2 * kRandomBytes)) {
      continue;
    }
    const Result<UniqueFd> directory = Open(child, O_RDONLY | O_DIRECTORY);
    if (directory && ::flock(directory->get(), LOCK_EX | LOCK_NB) == 0) RemoveTree(child);
  }
}

Result<> EnableControllers(const std::string& path) {
  return WriteFile(path + "/cgroup.subtree_control", "+memory +pids +cpu");
}

// On v2 a cgroup holds either processes or controlled children, so ours move to a leaf.
Result<> MakeRoomForChildren(const std::string& path) {
  const std::string offered = " " + std::string(Trim(TRY(ReadFile(path + "/cgroup.controllers"))));
  for (const std::string controller : {"memory", "pids", "cpu"}) {
    if (!(offered + " ").contains(" " + controller + " ")) {
      return Fail(fmt::format("the {} controller is not delegated to {}", controller, path));
    }
  }
  const bool is_root_cgroup = !Exists(path + "/cgroup.type");
  if (is_root_cgroup) return EnableControllers(path);
  const std::string leaf = path + std::string(kLeaf);
  TRY(MakeCgroup(leaf));
  for (int attempt = 0;; ++attempt) {
    const std::string pids = TRY(ReadFile(path + "/cgroup.procs"));
    // One may have ended since, or forked.
    for (const auto pid : Split(pids, '\n')) std::ignore = WriteFile(leaf + "/cgroup.procs", pid);
    if (Result<> enabled = EnableControllers(path); enabled || attempt == 10) return enabled;
  }
}

Result<> WriteIfPresent(const std::string& path, std::string_view content) {
  return Exists(path) ? WriteFile(path, content) : Result<>();
}

Result<> LimitMemory(const Hierarchy& hierarchy, const std::string& path, MiB limit) {
  const std::string bytes = std::to_string(limit.bytes());
  if (!hierarchy.v1) {
    TRY(WriteFile(path + "/memory.max", bytes));
    return WriteIfPresent(path + "/memory.swap.max", "0");
  }
  TRY(WriteFile(path + "/memory.limit_in_bytes", bytes));
  TRY(WriteIfPresent(path + "/memory.memsw.limit_in_bytes", bytes));
  TRY(WriteIfPresent(path + "/memory.kmem.tcp.limit_in_bytes", bytes));
  return WriteFile(path + "/memory.swappiness", "0");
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

Result<> LetAnyoneJoin(const Hierarchy& hierarchy, const std::string& path) {
  const std::string file = path + (hierarchy.v1 ? "/tasks" : "/cgroup.procs");
  if (::chmod(file.c_str(), 0666) != 0) return SystemError("set the mode of", file);
  return {};
}

}  // namespace

Result<std::unique_ptr<CgroupTree>> CgroupTree::Create(MiB total_memory) {
  auto tree = std::make_unique<CgroupTree>();
  const std::string name = std::string(kTopPrefix) + RandomHex(kRandomBytes);
  std::vector<Hierarchy> hierarchies = TRY(FindOwnHierarchies());
  for (Hierarchy& hierarchy : hierarchies) {
    TRY(tree->AddTop(std::move(hierarchy), name, total_memory));
  }
  return tree;
}

Result<> CgroupTree::AddTop(Hierarchy hierarchy, const std::string& name, MiB total_memory) {
  // An earlier daemon may have moved the shell that started us.
  if (hierarchy.path.ends_with(kLeaf)) hierarchy.path.erase(hierarchy.path.rfind('/'));
  const std::string path = hierarchy.path + "/" + name;
  {
    // Nobody may sweep between our making the directory and locking it.
    const UniqueFd turn = TRY(LockDirectory(hierarchy.path));
    if (!hierarchy.v1) TRY(MakeRoomForChildren(hierarchy.path));
    RemoveAbandonedTrees(hierarchy.path);
    TRY(MakeCgroup(path, 0700));
    UniqueFd lock = TRY(LockDirectory(path));
    tops_.push_back({.hierarchy = hierarchy, .path = path, .lock = std::move(lock)});
  }
  TRY(MakeCgroup(path + "/servers"));
  TRY(MakeCgroup(path + "/runs"));
  if (!hierarchy.v1) {
    TRY(EnableControllers(path));
    TRY(EnableControllers(path + "/runs"));
    // To move from `servers` to a slot takes the right to write to their common ancestor.
    TRY(LetAnyoneJoin(hierarchy, path));
  }
  return hierarchy.Has("memory") ? LimitMemory(hierarchy, path + "/runs", total_memory)
                                 : Result<>();
}

CgroupTree::~CgroupTree() {
  const auto deadline = Clock::now() + std::chrono::seconds(5);
  for (const Top& top : tops_) {
    while (!RemoveTree(top.path) && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

Result<> CgroupTree::JoinServers() const {
  for (const Top& top : tops_) {
    TRY(WriteFile(top.path + (top.hierarchy.v1 ? "/servers/tasks" : "/servers/cgroup.procs"), "0"));
  }
  return {};
}

Result<std::vector<UniqueFd>> CgroupTree::MakeSlot(std::uint32_t number,
                                                   const SlotLimits& limits) const {
  std::vector<UniqueFd> directories;
  for (const Top& top : tops_) {
    const Hierarchy& hierarchy = top.hierarchy;
    const std::string path = fmt::format("{}/runs/{}", top.path, number);
    TRY(MakeCgroup(path));
    if (hierarchy.Has("memory")) TRY(LimitMemory(hierarchy, path, limits.memory));
    if (!hierarchy.v1) TRY(WriteFile(path + "/memory.oom.group", "1"));
    if (hierarchy.Has("cpu")) TRY(LimitCpu(hierarchy, path, limits.cpu_cores));
    if (hierarchy.Has("pids")) {
      const std::uint64_t with_reaper = limits.processes + 1;
      TRY(WriteFile(path + "/pids.max", std::to_string(with_reaper)));
    }
    TRY(LetAnyoneJoin(hierarchy, path));
    UniqueFd directory = TRY(Open(path, O_PATH | O_DIRECTORY));
    directories.push_back(std::move(directory));
  }
  return directories;
}

}  // namespace sandlot
