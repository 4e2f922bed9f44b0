#include "lambda.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

// A run takes tens of milliseconds there and varies by more than we add, so each is held against
// the provider's record of that very invocation. What is left has the provider's own door in it.
Result<> TimeAdapter(const Options& options, const Workload& workload, const Daemon& front,
                     const Daemon& provider) {
  const Client run = SandlotClient(workload, front.port());
  Connection records(provider.port());
  TRY(run(0));  // Deploys it.
  Sample whole;
  Sample added;
  for (long n = 1; std::cmp_less_equal(n, options.Scaled(200)); ++n) {
    const auto start = Clock::now();
    TRY(run(n));
    const Milliseconds elapsed = Clock::now() - start;
    const Json listing = TRY(Json::Parse(TRY(records.Get("/v1/runs?limit=1")), 8));
    const Json record = listing["runs"].Items().Next().value_or(JsonItem()).value;
    const std::optional<double> theirs = ParseNumber<double>(record["usage"]["wall_ms"].text());
    if (!theirs) return Fail("the provider has no record of the run");
    whole.latencies.push_back(elapsed);
    added.latencies.push_back(elapsed - Milliseconds(*theirs));
  }
  std::ranges::sort(whole.latencies);
  std::ranges::sort(added.latencies);
  fmt::print("| {} | {:.1f} | {:.2f} | {:.2f} |\n", workload.name, whole.Percentile(0.5).count(),
             added.Percentile(0.5).count(), added.Percentile(0.99).count());
  return {};
}

}  // namespace

Result<> MeasureLambda(const Options& options) {
  const auto provider = TRY(Daemon::Start(options.sandlot));
  const auto front = TRY(Daemon::Start(
      options.sandlot, {"SANDLOT_BACKEND=lambda", "SANDLOT_AWS_ACCEPT_OPEN_NETWORK=true",
                        fmt::format("SANDLOT_BACKEND_URL=http://127.0.0.1:{}", provider->port()),
                        fmt::format("SANDLOT_BACKEND_KEY=default:{}", kApiKey)}));
  fmt::print(
      "\n| On Lambda | Median, ms | Beyond the provider's sandbox: median, ms | p99, ms |\n"
      "|---|--:|--:|--:|\n");
  for (const Workload& workload : {kWorkloads[0], kWorkloads[1]})
    TRY(TimeAdapter(options, workload, *front, *provider));
  return {};
}

}  // namespace sandlot::bench
