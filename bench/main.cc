// Compares Sandlot with spawning the same interpreter, plainly and under bubblewrap, in one run.
// docs/performance.md explains the method.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <thread>

#include "archives.h"
#include "daemon.h"
#include "doors.h"
#include "engines.h"
#include "lambda.h"
#include "measure.h"
#include "providers.h"
#include "replicas.h"
#include "sandboxes.h"
#include "storage.h"
#include "workspaces.h"

namespace sandlot::bench {
namespace {

struct Figures {
  Sample idle;
  Sample busy;
};

Result<Figures> Exercise(const Options& options, const std::function<Client()>& make) {
  constexpr Milliseconds kIdleGap{30};
  const Seconds duration(options.seconds);
  const std::vector<Client> many = Clients(options.clients, make);
  const std::vector<Client> one = Clients(1, make);
  TRY(Measure(many, duration / 10, {}));  // Warms caches and pools.
  Figures figures;
  figures.busy = TRY(Measure(many, duration, {}));
  figures.idle = TRY(Measure(one, duration, kIdleGap));
  return figures;
}

void PrintRow(const Workload& workload, std::string_view contender, const Figures& figures,
              const Figures& plain) {
  const Milliseconds median = figures.idle.Percentile(0.5);
  const Milliseconds cpu = figures.busy.cpu / figures.busy.latencies.size();
  fmt::print("| {} | {} | {:.1f} | {:.1f}x | {:.2f} | 1/{:.1f} | {:.1f} | {:.1f} | {:.2f} |\n",
             workload.name, contender, figures.busy.Rate(), figures.busy.Rate() / plain.busy.Rate(),
             median.count(), plain.idle.Percentile(0.5) / median,
             figures.idle.Percentile(0.99).count(), figures.busy.Percentile(0.99).count(),
             cpu.count());
  std::ignore = std::fflush(stdout);
}

Result<> Compare(const Options& options, const Daemon& daemon, const Workload& workload) {
  const auto spawn = [&] { return SpawnClient(workload, options.image); };
  const auto bubblewrap = [&] { return BubblewrapClient(workload, options.image); };
  const auto sandlot = [&] { return SandlotClient(workload, daemon.port()); };
  const Figures plain = TRY(Exercise(options, spawn));
  PrintRow(workload, "plain spawn", plain, plain);
  PrintRow(workload, "bubblewrap", TRY(Exercise(options, bubblewrap)), plain);
  PrintRow(workload, "Sandlot", TRY(Exercise(options, sandlot)), plain);
  return {};
}

// On a new daemon, which has yet to make the slots for them.
Result<> TimeSleepers(const Options& options, const Workload& workload) {
  const std::size_t sleepers = options.Scaled(200);
  const std::string code =
      std::string(workload.code) + (workload.language == "python"
                                        ? "import time\ntime.sleep(0.5)"
                                        : "await new Promise((done) => setTimeout(done, 500));");
  const Workload sleeper{.name = workload.name, .language = workload.language, .code = code};
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  const auto make = [&] { return SandlotClient(sleeper, daemon->port()); };
  const Sample sample = TRY(Measure(Clients(sleepers, make), {}, {}));
  fmt::print("{} {} runs that each sleep 0.5 s: {:.2f} s\n", sleepers, workload.language,
             sample.elapsed.count());
  return {};
}

Result<> CompareAll(const Options& options) {
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  fmt::print(
      "| Workload | Run by | Runs/s | Against spawn | Idle median, ms | Against spawn "
      "| Idle p99, ms | Busy p99, ms | CPU per run, ms |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const Workload& workload : kWorkloads) {
    if (workload.name.contains(options.only)) TRY(Compare(options, *daemon, workload));
  }
  std::this_thread::sleep_for(Seconds(1));
  fmt::print("\nIdle memory, pools warm: {:.0f} MiB PSS\n", daemon->ProportionalSetSizeMiB());
  return {};
}

Result<> Run(const Options& options) {
  if (::geteuid() != 0) return Fail("run this as root: the baselines chroot into the image");
  const auto wants = [&](std::string_view part) {
    return options.part.empty() || options.part == part;
  };
  if (options.part == "docker") return MeasureDocker(options);
  if (options.part == "kubernetes") return MeasureKubernetes(options);
  if (options.part == "replicas") return MeasureReplicas(options);
  if (wants("runs")) {
    TRY(CompareAll(options));
    TRY(TimeSleepers(options, kWorkloads[0]));
    TRY(TimeSleepers(options, kWorkloads[1]));
  }
  if (wants("doors")) TRY(MeasureDoors(options));
  if (wants("lambda")) TRY(MeasureLambda(options));
  if (wants("sandboxes")) TRY(MeasureSandboxes(options));
  if (wants("providers")) TRY(MeasureProviders(options));
  if (wants("storage")) TRY(MeasureStorage(options));
  if (wants("workspaces")) TRY(MeasureWorkspaces(options));
  return wants("archives") ? MeasureArchives(options) : Result<>();
}

}  // namespace
}  // namespace sandlot::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) {
  sandlot::bench::Options options;
  CLI::App app("Measures Sandlot against spawning the same interpreter.");
  app.add_option("--sandlot", options.sandlot, "The daemon's binary")->required();
  app.add_option("--image", options.image, "The guest image's directory")->required();
  app.add_option("--part", options.part,
                 "Only this part; the last three need a rig, and are left out otherwise")
      ->check(CLI::IsMember({"runs", "doors", "lambda", "sandboxes", "providers", "storage",
                             "workspaces", "archives", "docker", "kubernetes", "replicas"}));
  app.add_option("--only", options.only, "Only workloads with this in their name");
  app.add_option("--seconds", options.seconds, "Length of each measurement");
  app.add_option("--scale", options.scale, "A factor for sizes and counts");
  app.add_option("--clients", options.clients, "Concurrent clients; by default four per core");
  CLI11_PARSE(app, argc, argv);
  const sandlot::Result<> outcome = sandlot::bench::Run(options);
  if (!outcome) fmt::print(stderr, "bench: {}\n", outcome.error().message);
  return outcome ? 0 : 1;
}
