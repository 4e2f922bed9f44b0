#include "jail/host_cgroups.h"

#include <gtest/gtest.h>

namespace sandlot {
namespace {

std::string Paths(std::string_view mounts, std::string_view cgroups) {
  const auto hierarchies = FindHierarchies(mounts, cgroups);
  if (!hierarchies) return hierarchies.error().message;
  std::string paths;
  for (const Hierarchy& hierarchy : *hierarchies) paths += hierarchy.path + ";";
  return paths;
}

TEST(FindHierarchies, Unified) {
  constexpr const char* kMounts = "30 24 0:26 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n";
  EXPECT_EQ(Paths(kMounts, "0::/system.slice/a:b.service\n"),
            "/sys/fs/cgroup/system.slice/a:b.service;");
  EXPECT_EQ(Paths(kMounts, "0::/\n"), "/sys/fs/cgroup;");
}

TEST(FindHierarchies, LegacyInAContainerWithJointControllers) {
  constexpr const char* kMounts =
      "1 0 0:1 /docker/c /cg/memory ro - cgroup cgroup rw,memory\n"
      "2 0 0:2 /docker/c /cg/pids ro - cgroup cgroup rw,pids\n"
      "3 0 0:3 /docker/c /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
      "4 0 0:4 /docker/c /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n";
  EXPECT_EQ(
      Paths(kMounts, "3:memory:/docker/c/sub\n2:pids:/docker/c\n1:cpu,cpuacct:/docker/c\n0::/"),
      "/cg/memory/sub;/cg/pids;/cg/cpu,cpuacct;");
  EXPECT_EQ(Paths(kMounts, "3:memory:/docker/c\n2:pids:/docker/cc\n"),
            "cannot find a mounted cgroup hierarchy with pids");
}

}  // namespace
}  // namespace sandlot
