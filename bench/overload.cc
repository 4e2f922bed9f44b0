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

Result<> Offer(const Daemon& daemon, std::uint64_t connections, int pause_ms, Replies& replies) {
  const std::string report = TRY(OutputOf(
      {"/usr/bin/wrk", "--threads=1", "--duration=1", fmt::format("--connections={}", connections),
       "--script=" + daemon.directory() + "/wrk.lua",
       fmt::format("http://127.0.0.1:{}/v1/runs", daemon.port()), RequestFor(kWorkloads[0], 5),
       fmt::format("Bearer {}", kApiKey), std::to_string(pause_ms)}));
  const auto counts = Split(Split(report, '@').back(), ' ');
  if (counts.size() != 3 || counts[2] != "0") return Fail("wrong replies: " + report);
  replies.served += ParseNumber<double>(counts[0]).value_or(0);
  replies.refused += ParseNumber<double>(counts[1]).value_or(0);
  return {};
}

}  // namespace

Result<> MeasureOverload(const Options& options) {
  const auto daemon =
      TRY(Daemon::Start(options.sandlot, {"SANDLOT_RUNS_CONCURRENCY=16", "SANDLOT_RUNS_QUEUE=64"}));
  TRY(CreateFile(daemon->directory() + "/wrk.lua", kWrkScript, 0600));
  Replies peak;
  Replies flooded;
  for (std::uint64_t turn = 0; turn < options.Scaled(10); ++turn) {
    TRY(Offer(*daemon, 16, 0, peak));
    TRY(Offer(*daemon, options.Scaled(450), 45, flooded));
  }
  fmt::print("\nOffered {:.1f}x its peak of trivial runs, it serves {:.2f}x\n",
             (flooded.served + flooded.refused) / peak.served, flooded.served / peak.served);
  return {};
}

}  // namespace sandlot::bench
