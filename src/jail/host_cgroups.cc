#include "jail/host_cgroups.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {
namespace {

bool Lists(std::string_view comma_separated, std::string_view word) {
  const auto words = Split(comma_separated, ',');
  return std::ranges::find(words, word) != words.end();
}

// An empty `controller` stands for v2.
std::optional<std::string_view> OwnCgroup(std::string_view cgroups, std::string_view controller) {
  for (std::string_view line : Split(cgroups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view listed = line.substr(0, line.find(':'));
    if (controller.empty() ? listed.empty() : Lists(listed, controller)) {
      return line.substr(listed.size() + 1);
    }
  }
  return std::nullopt;
}

std::optional<Hierarchy> Locate(std::string_view mounts, std::string_view cgroups,
                                std::string_view controller) {
  const std::optional<std::string_view> own = OwnCgroup(cgroups, controller);
  if (!own) return std::nullopt;
  std::optional<Hierarchy> found;  // A later mount may cover an earlier one.
  for (const std::string_view line : Split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS
    const auto fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool v1 = !controller.empty();
    if (v1 ? type != "cgroup" || !Lists(fields.back(), controller) : type != "cgroup2") continue;
    const std::string root(fields[3] == "/" ? "" : fields[3]);
    const std::string path(*own == "/" ? "" : *own);
    if (!(path + "/").starts_with(root + "/")) continue;
    const std::string point(fields[4]);
    found = {.mount_point = point, .path = point + path.substr(root.size()), .v1 = v1};
  }
  return found;
}

}  // namespace

bool Hierarchy::Has(std::string_view controller) const {
  return std::ranges::find(controllers, controller) != controllers.end();
}

Result<std::vector<Hierarchy>> FindHierarchies(std::string_view mounts, std::string_view cgroups,
                                               const std::string& extra) {
  const bool v1 = OwnCgroup(cgroups, "memory").has_value();
  std::vector<Hierarchy> hierarchies;
  for (const std::string controller : {"memory", "pids", "cpu", "cpuacct", extra.c_str()}) {
    if (controller.empty()) continue;
    std::optional<Hierarchy> found = Locate(mounts, cgroups, v1 ? controller : "");
    if (!found) return Fail("cannot find a mounted cgroup hierarchy with " + controller);
    auto same = std::ranges::find(hierarchies, found->path, &Hierarchy::path);
    if (same == hierarchies.end()) same = hierarchies.insert(same, *std::move(found));
    same->controllers.push_back(controller);
  }
  return hierarchies;
}

Result<std::vector<Hierarchy>> FindOwnHierarchies(const std::string& extra) {
  const std::string mounts = TRY(ReadFile("/proc/self/mountinfo"));
  const std::string cgroups = TRY(ReadFile("/proc/self/cgroup"));
  return FindHierarchies(mounts, cgroups, extra);
}

MiB AvailableMemory() {
  std::uint64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  if (const auto hierarchies = FindOwnHierarchies()) {
    const Hierarchy& memory = hierarchies->front();
    for (std::string path = memory.path; path.size() >= memory.mount_point.size();
         path.erase(path.rfind('/'))) {
      const auto limit = ReadFile(path + (memory.v1 ? "/memory.limit_in_bytes" : "/memory.max"));
      bytes = std::min(bytes, ParseNumber<std::uint64_t>(Trim(limit.value_or(""))).value_or(bytes));
    }
  }
  return {bytes >> 20U};
}

}  // namespace sandlot
