#include "jail/cgroup_tree.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <ranges>

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "jail/cgroup_files.h"

namespace sandlot {
namespace {

constexpr std::string_view kTopPrefix = "sandlot-";
constexpr std::size_t kRandomBytes = 6;
constexpr std::string_view kLeaf = "/sandlot.host";

std::string SlotPath(const std::string& top, std::uint32_t number) {
  return fmt::format("{}/runs/{}", top, number);
}

void RemoveAbandonedTrees(const std::string& parent) {
  for (const std::string& child : ChildCgroups(parent)) {
    const std::string name = std::filesystem::path(child).filename();
    if (!name.starts_with(kTopPrefix) || name.size() != kTopPrefix.size() + (2 * kRandomBytes)) {
      continue;
    }
    const Result<UniqueFd> directory = Open(child, O_RDONLY | O_DIRECTORY);
    if (!directory || ::flock(directory->get(), LOCK_EX | LOCK_NB) != 0) continue;
    std::ignore = RemoveCgroups(child, Seconds(1));
  }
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

// The top is closed, so only whoever is given a directory's descriptor gets that far.
Result<> LetAnyoneWrite(const std::string& file) {
  if (::chmod(file.c_str(), 0666) != 0) return SystemError("set the mode of", file);
  return {};
}

}  // namespace

Result<std::unique_ptr<CgroupTree>> CgroupTree::Create(MiB total_memory, Tenants tenants) {
  auto tree = std::make_unique<CgroupTree>();
  tree->branch_ = tenants == Tenants::kRuns ? "/runs" : "/workspaces";
  const std::string name = std::string(kTopPrefix) + RandomHex(kRandomBytes);
  std::vector<Hierarchy> hierarchies =
      TRY(FindOwnHierarchies(tenants == Tenants::kRuns ? "" : "freezer"));
  // A frozen process must thaw before it can leave the other hierarchies.
  for (Hierarchy& hierarchy : hierarchies | std::views::reverse) {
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
  TRY(MakeCgroup(path + branch_));
  if (!hierarchy.v1) {
    TRY(EnableControllers(path));
    TRY(EnableControllers(path + branch_));
    // To move from `servers` to a slot takes the right to write to their common ancestor.
    TRY(LetAnyoneWrite(JoinFile(hierarchy, path)));
  }
  return hierarchy.Has("memory") ? LimitMemory(hierarchy, path + branch_, total_memory)
                                 : Result<>();
}

CgroupTree::~CgroupTree() {
  for (const Top& top : tops_) std::ignore = RemoveCgroups(top.path, Seconds(5));
}

std::vector<Hierarchy> CgroupTree::Branches() const {
  std::vector<Hierarchy> branches;
  for (const Top& top : tops_) branches.emplace_back(top.hierarchy).path = top.path + branch_;
  return branches;
}

Result<> CgroupTree::JoinServers() const {
  for (const Top& top : tops_) {
    TRY(WriteFile(JoinFile(top.hierarchy, top.path + "/servers"), "0"));
  }
  return {};
}

Result<> CgroupTree::LimitSlot(std::uint32_t number, MiB memory) const {
  for (const Top& top : tops_) {
    if (top.hierarchy.Has("memory"))
      TRY(LimitMemory(top.hierarchy, SlotPath(top.path, number), memory));
  }
  return {};
}

Result<> CgroupTree::RemoveSlot(std::uint32_t number) const {
  for (const Top& top : tops_) TRY(RemoveCgroups(SlotPath(top.path, number), {}));
  return {};
}

Result<std::vector<UniqueFd>> CgroupTree::MakeSlot(std::uint32_t number,
                                                   const SlotLimits& limits) const {
  std::vector<UniqueFd> directories;
  for (const Top& top : tops_) {
    const Hierarchy& hierarchy = top.hierarchy;
    const std::string path = SlotPath(top.path, number);
    SlotLimits with_reaper = limits;
    ++with_reaper.processes;
    TRY(MakeLimitedCgroup(hierarchy, path, with_reaper));
    if (!hierarchy.v1) TRY(WriteFile(path + "/memory.oom.group", "1"));
    TRY(LetAnyoneWrite(JoinFile(hierarchy, path)));
    if (hierarchy.Has("cpu")) TRY(LetAnyoneWrite(path + "/" + CpuShareFile(hierarchy.v1)));
    UniqueFd directory = TRY(Open(path, O_PATH | O_DIRECTORY));
    directories.push_back(std::move(directory));
  }
  return directories;
}

}  // namespace sandlot
