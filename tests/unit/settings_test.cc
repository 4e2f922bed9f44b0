#include "cli/settings.h"

#include <gmock/gmock.h>

#include <fstream>

namespace sandlot {
namespace {

using testing::HasSubstr;

Result<Settings> Load(std::string_view toml, const std::vector<std::string>& environment = {}) {
  const std::string path = testing::TempDir() + "sandlot-" + std::to_string(::getpid()) + ".toml";
  std::ofstream(path) << toml;
  Result<Settings> settings = LoadSettings(path, environment);
  ::unlink(path.c_str());
  return settings;
}

std::string Refusal(std::string_view toml, const std::vector<std::string>& environment = {}) {
  const Result<Settings> settings = Load(toml, environment);
  return settings ? "accepted" : settings.error().message;
}

TEST(Settings, ReadsAFileAsAnEditorSavesIt) {
  const Settings settings =
      Load("\xEF\xBB\xBF# note\r\n\r\n[Limits]\r\nMemory_MiB = 64\r\ncpu_cores = 2\r\n[runs]\r\n")
          .value();
  EXPECT_EQ(settings.limits.memory.count, 64);
  EXPECT_EQ(settings.limits.cpu_cores, 2);
}

TEST(Settings, TheEnvironmentWinsUnlessItIsEmpty) {
  const Settings settings =
      Load("limits.disk_mib = 1\nlimits.processes = 9",
           {"SANDLOT_LIMITS_DISK_MIB=2\r", "SANDLOT_LIMITS_PROCESSES=", "SANDLOT_RUNS_FORK=False"})
          .value();
  EXPECT_EQ(settings.limits.disk.count, 2);
  EXPECT_EQ(settings.limits.processes, 9);
  EXPECT_FALSE(settings.native.fork);
}

TEST(Settings, TakesListsAsArraysOrAsText) {
  const Settings settings =
      Load("packages.pip = [' a >= 1 ', '']",
           {"SANDLOT_PACKAGES_NPM=a>=1,<2, @b/c", "SANDLOT_NETWORK_DENY=a.com,b.com\r\n\r\nc.com"})
          .value();
  EXPECT_THAT(settings.packages.pip, testing::ElementsAre("a >= 1"));
  EXPECT_THAT(settings.network.deny, testing::ElementsAre("a.com", "b.com", "c.com"));
  EXPECT_THAT(settings.packages.npm, testing::ElementsAre("a>=1,<2", "@b/c"));
}

TEST(Settings, OneBackEndServesWhicheverKindHasNoneOfItsOwn) {
  const Settings settings = Load("Backend = 'Docker'", {"SANDLOT_RUNS_BACKEND=native"}).value();
  EXPECT_EQ(settings.runs_backend, "native");
  EXPECT_EQ(settings.workspaces.backend, "docker");
  EXPECT_THAT(Refusal("workspaces.backends = 'podman'"), HasSubstr("native, docker, kubernetes"));
  EXPECT_THAT(Refusal("kubernetes.node_selector = 'a'"), HasSubstr("not KEY=VALUE"));
}

TEST(Settings, NamesWhatIsWrong) {
  EXPECT_THAT(Refusal("packages.pip = [1]"), HasSubstr("packages.pip must be a list of strings"));
  EXPECT_THAT(Refusal("network.allow = ['http://a']"), HasSubstr("network.allow: \"http://a\""));
  EXPECT_THAT(Refusal("[limit]\nmemory_mib = 64"), HasSubstr("line 2: limit.memory_mib is not"));
  EXPECT_THAT(Refusal("[nonsense]"), HasSubstr("nonsense is not a setting"));
  EXPECT_THAT(Refusal("limits = 5"), HasSubstr("limits is not a setting"));
  EXPECT_THAT(Refusal("limits.memory_mib = '64'"), HasSubstr("limits.memory_mib must be a whole"));
  EXPECT_THAT(Refusal("limits.memory_mib = 64.5"), HasSubstr("limits.memory_mib must be a whole"));
  EXPECT_THAT(Refusal("limits.cpu_cores = -1"), HasSubstr("from 0.05 to 1024"));
  EXPECT_THAT(Refusal("runs.fork = 'no'"), HasSubstr("runs.fork must be true or false"));
  EXPECT_THAT(Refusal("server.log_level = 'loud'"), HasSubstr("server.log_level"));
  EXPECT_THAT(Refusal("limits.timeout_seconds = 500"), HasSubstr("limits.max_timeout_seconds"));
  EXPECT_THAT(Refusal("runs.warm = 'python pandas'"), HasSubstr("no fork server \"pandas\""));
  EXPECT_THAT(Refusal("", {"SANDLOT_MEMORY_MIB=1"}), HasSubstr("SANDLOT_MEMORY_MIB is not"));
  EXPECT_THAT(Refusal("\n[limits"), HasSubstr("line 2"));
  EXPECT_THAT(Refusal("\xFF\xFE["), HasSubstr("not UTF-8"));
  EXPECT_THAT(Refusal("", {"SANDLOT_RUNS_QUEU=1"}), HasSubstr("SANDLOT_RUNS_QUEU is not"));
  EXPECT_THAT(Refusal("", {"SANDLOT_RUNS_QUEUE=nan"}),
              HasSubstr("SANDLOT_RUNS_QUEUE (runs.queue)"));
}

TEST(Settings, ToleratesTheVariablesThatKubernetesAdds) {
  EXPECT_EQ(Refusal("", {"SANDLOT_PORT=tcp://10.0.0.1:80", "SANDLOT_SERVICE_HOST=x",
                         "SANDLOT_DB_PORT_5432_TCP_ADDR=x", "SANDLOT_DATABASE_SERVICE_HOST=x"}),
            "accepted");
}

}  // namespace
}  // namespace sandlot
