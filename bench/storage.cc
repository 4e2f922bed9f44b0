#include "storage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

// In short turns, so that the machine's drift falls on both alike.
Result<> CompareHistory(const Options& options) {
  constexpr int kTurns = 20;
  const auto with = TRY(Daemon::Start(options.sandlot));
  const auto without = TRY(Daemon::Start(options.sandlot, {"SANDLOT_HISTORY_ENABLED=false"}));
  std::array<double, 2> rates{};
  for (int turn = -1; turn < kTurns; ++turn) {
    for (const std::size_t side : {turn & 1, ~turn & 1}) {
      const unsigned short port = (side == 0 ? with : without)->port();
      const auto clients =
          Clients(options.clients, [&] { return SandlotClient(kWorkloads[0], port); });
      const Sample sample = TRY(Measure(clients, Seconds(options.seconds / 5), {}));
      if (turn >= 0) rates.at(side) += sample.Rate() / kTurns;
    }
  }
  fmt::print("\nHistory costs {:.1f}%: {:.0f} runs/s with it, {:.0f} without\n",
             100 * (1 - (rates[0] / rates[1])), rates[0], rates[1]);
  return {};
}

Result<> CopyFile(Connection& connection, std::string_view bytes) {
  const Json uploaded = TRY(connection.Post("/v1/files?name=in", bytes));
  const Json reply = TRY(connection.Post(
      "/v1/runs",
      fmt::format(R"({{"language":"python","inputs":{{"f":{0}}},)"
                  R"("code":"import shutil\ndef run(i): return {{'f': shutil.copy(i.f, 'out')}}",)"
                  R"("input_fields":[{1}],"output_fields":[{1}]}})",
                  uploaded.text(), R"({"name":"f","type":"file"})")));
  if (TRY(connection.Get(reply["outputs"]["f"]["url"].String())) == bytes) return {};
  return Fail("the file came back changed");
}

std::string Rows(std::size_t bytes) {
  std::string rows = "[0";
  while (rows.size() < bytes)
    rows += fmt::format(R"(,{{"id":{},"name":"{:060}"}})", rows.size(), 7);
  return rows + "]";
}

Result<> Echo(Connection& connection, const std::string& members, std::string_view expected) {
  const Json reply = TRY(connection.Post(
      "/v1/runs",
      R"json({"language":"python","code":"def run(i): return vars(i)",)json" + members + "}"));
  if (reply["outputs"]["rows"].text() == expected) return {};
  return Fail(fmt::format("the rows came back changed: {:.200}", reply.text()));
}

Result<> EchoInput(Connection& connection, std::string_view rows) {
  return Echo(connection, fmt::format(R"("inputs":{{"rows":{}}})", rows), rows);
}

Result<> EchoVariable(Connection& connection, std::string_view rows) {
  TRY(Echo(connection,
           fmt::format(R"("execution_id":"e","node_id":"a","inputs":{{"rows":{}}})", rows), rows));
  return Echo(
      connection,
      R"("execution_id":"e","input_fields":[{"name":"rows","type":"array","source":"code-a.rows"}])",
      rows);
}

Result<> PrintGrowth(const Options& options, std::string_view what,
                     const std::array<std::string, 2>& inputs,
                     const std::function<Result<>(std::string_view)>& job) {
  std::array<Milliseconds, 2> medians{};
  for (const std::size_t i : {0, 1}) {
    const Client client = [&](long) { return job(inputs.at(i)); };
    medians.at(i) = TRY(Measure({client}, Seconds(options.seconds / 2), {})).Percentile(0.5);
  }
  fmt::print("| {} | {} MiB: {:.0f} ms | {} MiB: {:.0f} ms | {:.1f}x |\n", what,
             inputs[0].size() >> 20U, medians[0].count(), inputs[1].size() >> 20U,
             medians[1].count(), medians[1] / medians[0]);
  return {};
}

}  // namespace

Result<> MeasureStorage(const Options& options) {
  TRY(CompareHistory(options));
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  Connection connection(daemon->port());
  std::string file(options.Scaled(MiB{100}.bytes()), '\0');
  ::arc4random_buf(file.data(), file.size());
  const double before = daemon->PeakMemoryMiB();
  TRY(CopyFile(connection, file));
  fmt::print("A {} MiB file in and out raises the daemon's peak memory by {:.1f} MiB\n",
             file.size() >> 20U, daemon->PeakMemoryMiB() - before);

  fmt::print("\n| Job | Small | Ten times that | Ratio |\n|---|--:|--:|--:|\n");
  const auto on_connection = [&connection](auto job) {
    return std::bind_front(job, std::ref(connection));
  };
  TRY(PrintGrowth(options, "Upload, copy in a run, download",
                  {file.substr(0, file.size() / 10), file}, on_connection(CopyFile)));
  const std::array rows{Rows(options.Scaled(MiB{1}.bytes())),
                        Rows(options.Scaled(MiB{10}.bytes()))};
  TRY(PrintGrowth(options, "JSON rows in and out", rows, on_connection(EchoInput)));
  return PrintGrowth(options, "The same, stored and read by a second node", rows,
                     on_connection(EchoVariable));
}

}  // namespace sandlot::bench
