#include "cli/engine.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/crypto.h"
#include "base/log.h"
#include "image/catalog.h"
#include "jail/host_cgroups.h"
#include "jail/identity.h"
#include "run/probes.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kMostRunsByDefault = 1024;

// A run takes 15 descriptors and its connection one; the rest are for spares and other clients.
constexpr std::uint64_t kFilesPerRun = 20;
constexpr std::uint64_t kFilesPerConnection = 4;

std::uint64_t RaiseOpenFileLimit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max;
}

std::string UnpackedDirectory(const Settings& settings) {
  return std::filesystem::absolute(settings.storage.directory) / "unpacked";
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

// A function outside any VPC can reach the public internet, all of it, and nothing else.
bool AsksOnlyForPublic(const NetworkOptions& network) {
  const NetworkOptions usual;
  return network.allow.empty() && network.deny.empty() && network.proxy.empty() &&
         network.http_proxy.empty() && network.https_proxy.empty() &&
         network.requests >= usual.requests && network.traffic >= usual.traffic;
}

Result<LambdaPlan> PlanLambda(const Settings& settings, const std::string& image) {
  LambdaPlan plan{.options = settings.aws,
                  .limits = settings.limits,
                  .image = image,
                  .is_public_enough = AsksOnlyForPublic(settings.network)};
  const bool is_shared = settings.runs_backend == "lambda";
  if (is_shared && plan.options.url.empty()) plan.options.url = settings.backend_url;
  TRY(plan.ReadEnvironment());
  if (is_shared) TRY(plan.ChooseSharedAccount(settings.backend_key));
  return plan;
}

}  // namespace

Ownership PassingOwnership() { return {.owner = RandomHex(8), .store = RandomHex(6)}; }

Result<std::unique_ptr<Engine>> Engine::Start(const Settings& settings, const std::string& image,
                                              const Ownership& ownership, Use use) {
  auto engine = std::make_unique<Engine>();
  engine->capacity_ = TRY(PlanCapacity(settings));
  engine->image_pin_ = TRY(PinImage(image));
  engine->backend_name_ = settings.runs_backend;
  engine->use_ = use;
  Result<> started;
  if (settings.runs_backend == "native") {
    started = engine->StartNative(settings, image, use);
  } else if (settings.runs_backend == "lambda") {
    engine->loop_ = std::make_unique<EventLoop>();
  } else {
    started = engine->StartContainers(settings, image, ownership);
  }
  if (!started) return Fail(started.error().message + "; `sandlot doctor` shows the fix");
  engine->lambda_ = std::make_unique<LambdaBackend>(
      *engine->loop_, TRY(PlanLambda(settings, image)), engine->capacity_.runs);
  if (use == Use::kDaemon && !engine->code_folders_)
    TRY(engine->OpenCodeFolders(settings, UnpackedDirectory(settings)));
  return engine;
}

Result<> Engine::OpenCodeFolders(const Settings& settings, const std::string& path) {
  code_folders_ = TRY(OpenOwnDirectory(path, DaemonUser(settings.first_host_id), AT_FDCWD));
  return {};
}

Result<> Engine::StartNative(const Settings& settings, const std::string& image, Use use) {
  JailSpec spec;
  spec.image_root = image;
  spec.is_basic = settings.is_basic();
  spec.total_memory = capacity_.total_memory;
  spec.first_host_id = settings.first_host_id;
  DescribeNativeBackend(settings.limits, settings.native, capacity_.runs, spec);
  if (settings.is_basic()) {
    const std::string directory = std::filesystem::absolute(settings.storage.directory) / "basic";
    spec.image_root = basic_root_.emplace(TRY(BasicRoot::Ensure(directory, spec))).path;
  }
  if (use == Use::kDaemon) {
    spec.code_folders =
        spec.is_basic ? spec.image_root + kCodeFoldersDirectory : UnpackedDirectory(settings);
    TRY(OpenCodeFolders(settings, spec.code_folders));
    // Native sandboxes pass through it, and may not list it.
    if (::fchmod(code_folders_.get(), 0711) != 0)
      return SystemError("set the mode of", spec.code_folders);
  }
  native_launcher_ = TRY(Launcher::Fork(spec));
  loop_ = std::make_unique<EventLoop>();
  native_ =
      std::make_unique<NativeBackend>(*loop_, *native_launcher_, settings.limits, settings.native);
  return {};
}

Result<> Engine::StartContainers(const Settings& settings, const std::string& image,
                                 const Ownership& ownership) {
  const std::unique_ptr<RunEngine> engine =
      settings.runs_backend == "docker"
          ? DockerForRuns(settings.docker, ownership, image, settings.limits)
          : KubernetesForRuns(settings.kubernetes, ownership, image, settings.limits);
  // Containers also count while they are spares and while they are removed.
  const std::uint64_t most = (2 * (capacity_.runs + settings.native.spares)) + 64;
  ContainerLauncher launcher = TRY(ContainerLauncher::Fork(*engine, most));
  loop_ = std::make_unique<EventLoop>();
  containers_ = std::make_unique<ContainerBackend>(*loop_, std::move(launcher), settings.limits,
                                                   settings.native.spares);
  return {};
}

void Engine::Warm() {
  if (native_) native_->Warm();
  if (containers_) containers_->Warm();
}

const LauncherProcess* Engine::launcher() const {
  if (containers_) return &containers_->launcher();
  return native_ ? &native_launcher_->process() : nullptr;
}

RunBackend& Engine::backend() {
  if (containers_) return *containers_;
  return native_ ? static_cast<RunBackend&>(*native_) : *lambda_;
}

std::string Engine::DescribeSandbox(Language language) const {
  if (backend_name_ == "lambda") {
    return "a function on Lambda, which enforces no network policy, and none of limits.cpu_cores, "
           "limits.disk_mib and limits.processes";
  }
  if (containers_) {
    const bool is_pod = backend_name_ == "kubernetes";
    return fmt::format(
        "a {} of its own, with every limit but runs.total_memory_mib{}{}",
        is_pod ? "pod" : "container",
        containers_->is_metered() ? "" : " and limits.cpu_seconds (it cannot read its cgroups)",
        is_pod ? " and limits.processes (set podPidsLimit on the nodes); it is cut off from the "
                 "network only if the cluster enforces NetworkPolicy"
               : "");
  }
  return fmt::format("{}, {}",
                     is_basic() ? "a process and a user of its own, under Landlock"
                                : "its own pid, mount, ipc and network namespaces",
                     native_->forks(language) ? "forked" : "on the slower cold path");
}

Result<std::string> Engine::Prove(Language language) {
  Result<std::string> version = SelfCheck(*loop_, backend(), language, native_ != nullptr);
  if (!version && native_ && native_->forks(language)) {
    Log(LogLevel::kWarning, "cold_path")
        .With("language", NameOf(language))
        .With("cause", version.error().message);
    native_->StopForking(language);
    version = SelfCheck(*loop_, backend(), language, native_ != nullptr);
  }
  if (version) return version;
  return Fail(fmt::format("{} does not run: {}", NameOf(language), version.error().message));
}

}  // namespace sandlot
