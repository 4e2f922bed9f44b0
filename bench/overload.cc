#include "overload.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

// wrk, since our own clients would take more of the CPU than the daemon does to refuse them.
constexpr std::string_view kWrkScript = R"(
local first
served, refused, wrong = 0, 0, 0
function setup(thread) first = thread end
function init(given)
  wrk.method, wrk.body, wrk.headers.Authorization, pause = "POST", given[1], given[2], given[3] + 0
end
function delay() return pause end
function response(status, _, body)
  if status == 200 and body:find('"total":13}', 1, true) then served = served + 1
  elseif status == 429 then refused = refused + 1
  else wrong = wrong + 1 end
end
function done()
  io.write(("@%d %d %d"):format(first:get("served"), first:get("refused"), first:get("wrong")))
end
)";

struct Replies {
  double served = 0;
  double refused = 0;
};

struct Load {
  std::uint64_t connections = 16;
  Seconds pause{};  // After each reply.
};

Result<> Offer(const Daemon& daemon, const Workload& workload, Load load, std::uint64_t seconds,
               Replies& replies) {
  const std::string report =
      TRY(OutputOf({"/usr/bin/wrk", "--threads=1", fmt::format("--duration={}", seconds),
                    fmt::format("--connections={}", load.connections),
                    "--script=" + daemon.directory() + "/wrk.lua",
                    fmt::format("http://127.0.0.1:{}/v1/runs", daemon.port()),
                    RequestFor(workload, 5), fmt::format("Bearer {}", kApiKey),
                    fmt::format("{:.0f}", Milliseconds(load.pause).count())}));
  const auto counts = Split(Split(report, '@').back(), ' ');
  if (counts.size() != 3 || counts[2] != "0") return Fail("wrong replies: " + report);
  replies.served += ParseNumber<double>(counts[0]).value_or(0);
  replies.refused += ParseNumber<double>(counts[1]).value_or(0);
  return {};
}

Result<> Overload(const Options& options, const Daemon& daemon, const Workload& workload) {
  constexpr double kPlaces = 80;  // Whoever holds one offers next to nothing meanwhile.
  const std::uint64_t seconds = options.Scaled(3);
  Replies warming;
  while (warming.served == 0) TRY(Offer(daemon, workload, {}, 1, warming));
  Replies peak;
  Replies flooded;
  for (std::uint64_t turn = 1; turn <= options.Scaled(5); ++turn) {
    TRY(Offer(daemon, workload, {}, seconds, peak));
    const double rate = std::max(peak.served, 1.0) / static_cast<double>(turn * seconds);
    const Load tenfold{.connections = options.Scaled(450),
                       .pause = Seconds((450 - kPlaces) / (10 * rate))};
    TRY(Offer(daemon, workload, tenfold, seconds, flooded));
  }
  fmt::print("Offered {:.1f}x its peak of {}, it serves {:.2f}x\n",
             (flooded.served + flooded.refused) / peak.served, workload.name,
             flooded.served / peak.served);
  return {};
}

}  // namespace

Result<> MeasureOverload(const Options& options) {
  const auto daemon =
      TRY(Daemon::Start(options.sandlot, {"SANDLOT_RUNS_CONCURRENCY=16", "SANDLOT_RUNS_QUEUE=64"}));
  TRY(CreateFile(daemon->directory() + "/wrk.lua", kWrkScript, 0600));
  for (const Workload& workload : kWorkloads) {
    if (workload.name.contains(options.only)) TRY(Overload(options, *daemon, workload));
  }
  return {};
}

}  // namespace sandlot::bench
