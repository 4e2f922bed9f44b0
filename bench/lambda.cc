#include "lambda.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

Result<Json> LastRecord(Connection& provider) {
  const Json listing = TRY(Json::Parse(TRY(provider.Get("/v1/runs?limit=1")), 8));
  const Json run = listing["runs"].Items().Next().value_or(JsonItem()).value;
  return Json::Parse(TRY(provider.Get("/v1/runs/" + run["id"].String())), 16);
}

// Sends the provider's last invocation again, with no daemon in between.
Result<Client> DirectClient(Connection& records, unsigned short port) {
  const Json record = TRY(LastRecord(records));
  const std::string via = record["via"].String();
  const ClientRequest request{
      .method = "POST",
      .url = fmt::format("http://127.0.0.1:{}/2015-03-31/functions/{}/invocations", port,
                         via.substr(via.find(':') + 1)),
      .body = std::string(record["inputs"]["event"].text())};
  const auto client = std::make_shared<HttpClient>(ClientTransport{
      .aws_scope = "us-east-1:lambda", .aws_key_id = "default", .aws_secret = kApiKey});
  return [request, client](long n) -> Result<> {
    const std::string reply = TRY(client->Fetch(request)).body;
    const std::string result =
        FromBase64(TRY(Json::Parse(reply, 8))["result"].String()).value_or("");
    return CheckTotal(TRY(Json::Parse(result.substr(0, result.find('\0')), 8))["outputs"], n,
                      reply);
  };
}

// The time in the provider's sandbox varies by more than we add, so it is taken off each call.
Result<Milliseconds> TimeBeyondSandbox(const Client& call, Connection& records) {
  const auto start = Clock::now();
  TRY(call(1));
  const Milliseconds elapsed = Clock::now() - start;
  const auto inside = ParseNumber<double>(TRY(LastRecord(records))["usage"]["wall_ms"].text());
  if (!inside) return Fail("the provider has no record of the run");
  return elapsed - Milliseconds(*inside);
}

Result<> TimeAdapter(const Options& options, const Workload& workload, const Daemon& front,
                     const Daemon& provider) {
  Connection records(provider.port());
  const Client adapted = SandlotClient(workload, front.port());
  TRY(adapted(1));  // Deploys it.
  const Client direct = TRY(DirectClient(records, provider.port()));
  Sample ours;
  Sample theirs;
  for (std::uint64_t turn = 0; turn < options.Scaled(100); ++turn) {
    ours.latencies.push_back(TRY(TimeBeyondSandbox(adapted, records)));
    theirs.latencies.push_back(TRY(TimeBeyondSandbox(direct, records)));
  }
  for (Sample* sample : {&ours, &theirs}) std::ranges::sort(sample->latencies);
  fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", workload.name, theirs.Percentile(0.5).count(),
             ours.Percentile(0.5).count(), (ours.Percentile(0.5) - theirs.Percentile(0.5)).count());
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
      "\n| Median beyond the provider's sandbox | Direct, ms | Through Sandlot, ms | Added, ms |\n"
      "|---|--:|--:|--:|\n");
  for (const Workload& workload : {kWorkloads[0], kWorkloads[1]})
    TRY(TimeAdapter(options, workload, *front, *provider));
  return {};
}

}  // namespace sandlot::bench
