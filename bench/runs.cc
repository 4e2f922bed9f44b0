#include "runs.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/process.h"
#include "daemon.h"
#include "floor.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

struct Contender {
  std::string_view name;
  std::vector<Client> clients;
  Sample busy;
  Sample idle;
};

// In turns, since a shared machine's speed drifts by more than the differences that are looked for.
Result<> Exercise(const Options& options, std::vector<Contender>& contenders) {
  constexpr Milliseconds kIdleGap{30};
  const std::uint64_t turns = options.Scaled(5);
  const Seconds duration = Seconds(options.seconds) / turns;
  // Warms caches and pools.
  for (const Contender& each : contenders) TRY(Measure(each.clients, duration / 2, {}));
  for (std::uint64_t turn = 0; turn < turns; ++turn) {
    for (Contender& each : contenders) {
      each.busy += TRY(Measure(each.clients, duration, {}));
      each.idle += TRY(Measure({each.clients.front()}, duration, kIdleGap));
    }
  }
  return {};
}

Result<> Compare(const Options& options, const Daemon& daemon, const Workload& workload) {
  const std::string& image = options.image;
  std::vector<Contender> contenders;
  const auto enter = [&](std::string_view name, const std::function<Client()>& make) {
    contenders.push_back({.name = name, .clients = Clients(options.clients, make)});
  };
  const Client floor = TRY(FloorClient(workload, image, daemon.directory()));
  enter("plain spawn", [&] { return SpawnClient(workload, image); });
  enter("bubblewrap", [&] { return BubblewrapClient(workload, image); });
  enter("runc", [&] { return RuncClient(workload, image, daemon.directory()); });
  if (!Environment("DOCKER_HOST").empty()) {
    const Client docker = TRY(DockerClient(workload, image));
    enter("Docker", [&] { return Client(docker); });
  }
  enter("the floor", [&] { return Client(floor); });
  enter("Sandlot", [&] { return SandlotClient(workload, daemon.port()); });
  TRY(Exercise(options, contenders));

  const double spawn_rate = contenders.front().busy.Rate();
  const double floor_rate = contenders.end()[-2].busy.Rate();
  for (const auto& [name, clients, busy, idle] : contenders) {
    fmt::print("| {} | {} | {:.1f} | {:.1f}x | {:.1f}% | {:.2f} | {:.1f} | {:.1f} | {:.2f} |\n",
               workload.name, name, busy.Rate(), busy.Rate() / spawn_rate,
               100 * busy.Rate() / floor_rate, idle.Percentile(0.5).count(),
               idle.Percentile(0.99).count(), busy.Percentile(0.99).count(),
               Milliseconds(busy.cpu / busy.latencies.size()).count());
  }
  std::ignore = std::fflush(stdout);
  return {};
}

// Each side is also timed with nothing to compute, and that time is taken off.
Result<> CompareComputing(const Options& options, const Daemon& daemon, const Workload& workload) {
  const auto rounds = static_cast<long>(options.Scaled(1000));
  std::vector<Step> steps;
  for (const Client& client :
       {SandlotClient(workload, daemon.port()), SpawnClient(workload, options.image)}) {
    for (const long n : {rounds, 0L}) steps.push_back({std::bind_front(client, n)});
  }
  const std::vector<Milliseconds> times = TRY(Medians(steps, static_cast<int>(options.Scaled(15))));
  PrintRatio(workload.name, times[0] - times[1], "plain spawn", times[2] - times[3]);
  return {};
}

// On a new daemon, which has yet to make the slots for them.
Result<> TimeSleepers(const Options& options, const Workload& workload) {
  const std::size_t sleepers = options.Scaled(200);
  const std::string code =
      std::string(workload.code) + (workload.is_python()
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

}  // namespace

Result<> MeasureRuns(const Options& options) {
  // It puts the image in the engine.
  if (!Environment("DOCKER_HOST").empty())
    TRY(Daemon::Start(options.sandlot, {"SANDLOT_BACKEND=docker", "SANDLOT_RUNS_SPARES=0"}));
  auto daemon = TRY(Daemon::Start(options.sandlot));
  fmt::print(
      "| Workload | Run by | Runs/s | Against spawn | Against the floor | Idle median, ms "
      "| Idle p99, ms | Busy p99, ms | CPU per run, ms |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const Workload& workload : kWorkloads) {
    if (workload.name.contains(options.only)) TRY(Compare(options, *daemon, workload));
  }
  PrintRatioHeader("Computing");
  for (const Workload& workload : kComputations) {
    if (workload.name.contains(options.only)) TRY(CompareComputing(options, *daemon, workload));
  }
  std::this_thread::sleep_for(Seconds(1));
  fmt::print("\nIdle memory, pools warm: {:.0f} MiB PSS\n", daemon->ProportionalSetSizeMiB());
  daemon.reset();
  if (!options.only.empty()) return {};
  TRY(TimeSleepers(options, kWorkloads[0]));
  return TimeSleepers(options, kWorkloads[1]);
}

}  // namespace sandlot::bench
