#include "cli/engine.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/log.h"
#include "image/catalog.h"
#include "jail/host_cgroups.h"
#include "run/probes.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kMostRunsByDefault = 1024;

// A run takes 14 descriptors and its connection one; the rest are for spares and other clients.
constexpr std::uint64_t kFilesPerRun = 20;
constexpr std::uint64_t kFilesPerConnection = 4;

std::uint64_t RaiseOpenFileLimit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max;
}

Result<Capacity> PlanCapacity(const Settings& settings) {
  const std::uint64_t files = RaiseOpenFileLimit();
  Capacity capacity{.total_memory = settings.total_memory,
                    .runs = settings.admission.concurrency,
                    .connections = files / kFilesPerConnection};
  if (capacity.total_memory == MiB()) capacity.total_memory = {AvailableMemory().count * 3 / 4};
  if (capacity.runs == 0) {
    const double promised = static_cast<double>(capacity.total_memory.count) * settings.overcommit;
    const auto by_memory = static_cast<std::uint64_t>(promised) / settings.limits.memory.count;
    capacity.runs = std::max(1UL, std::min({by_memory, files / kFilesPerRun, kMostRunsByDefault}));
  }
  if (capacity.runs * kFilesPerRun > files) {
    return Fail(fmt::format("runs.concurrency = {} needs {} open files, but `ulimit -Hn` is {}",
                            capacity.runs, capacity.runs * kFilesPerRun, files));
  }
  return capacity;
}

}  // namespace

Result<std::unique_ptr<Engine>> Engine::Start(const Settings& settings, const std::string& image) {
  const Capacity capacity = TRY(PlanCapacity(settings));
  UniqueFd pin = TRY(PinImage(image));
  JailSpec spec;
  spec.image_root = image;
  spec.total_memory = capacity.total_memory;
  spec.first_host_id = settings.first_host_id;
  DescribeNativeBackend(settings.limits, settings.native, capacity.runs, spec);
  Result<std::unique_ptr<Launcher>> launcher = Launcher::Fork(spec);
  if (!launcher) return Fail(launcher.error().message + "; `sandlot doctor` shows the fix");
  return std::make_unique<Engine>(settings, capacity, std::move(pin), *std::move(launcher));
}

Engine::Engine(const Settings& settings, const Capacity& capacity, UniqueFd image_pin,
               std::unique_ptr<Launcher> launcher)
    : capacity_(capacity),
      image_pin_(std::move(image_pin)),
      launcher_(std::move(launcher)),
      backend_(loop_, *launcher_, settings.limits, settings.native) {}

Result<std::string> Engine::Prove(Language language) {
  Result<std::string> version = SelfCheck(loop_, backend_, language);
  if (!version && backend_.forks(language)) {
    Log(LogLevel::kWarning, "cold_path")
        .With("language", NameOf(language))
        .With("cause", version.error().message);
    backend_.StopForking(language);
    version = SelfCheck(loop_, backend_, language);
  }
  if (version) return version;
  return Fail(fmt::format("{} does not run: {}", NameOf(language), version.error().message));
}

}  // namespace sandlot
