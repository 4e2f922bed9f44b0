#include "replicas.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon.h"
#include "store/postgres_connection.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

constexpr Seconds kSqlPatience{600};

// Of the server's processes that are still there, as a daemon's connections are.
Seconds CpuOfPostgres() {
  std::chrono::nanoseconds total{};
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    if (ReadFile(process.path() / "comm").value_or("") != "postgres\n") continue;
    const std::string times = ReadFile(process.path() / "schedstat").value_or("");
    total += std::chrono::nanoseconds(
        ParseNumber<std::int64_t>(times.substr(0, times.find(' '))).value_or(0));
  }
  return total;
}

Result<> PrintRunCosts(const Options& options, std::string_view name,
                       const std::vector<std::string>& settings) {
  const auto daemon = TRY(Daemon::Start(options.sandlot, settings));
  const auto clients =
      Clients(options.clients, [&] { return SandlotClient(kWorkloads[0], daemon->port()); });
  TRY(Measure(clients, Seconds(options.seconds / 10), {}));
  const Seconds before = CpuOfPostgres();
  const Sample sample = TRY(Measure(clients, Seconds(options.seconds), {}));
  const auto each = [&](Seconds cpu) {
    return Milliseconds(cpu).count() / static_cast<double>(sample.latencies.size());
  };
  fmt::print("| {} | {:.0f} | {:.2f} | {:.3f} |\n", name, sample.Rate(), each(sample.cpu),
             each(CpuOfPostgres() - before));
  return {};
}

Result<> PrintWorkspaceCosts(const Options& options, PostgresConnection& database,
                             const std::vector<std::string>& settings) {
  const auto daemon = TRY(Daemon::Start(options.sandlot, settings));
  Driver driver(daemon->port());
  TRY(driver.Create());
  Connection connection(daemon->port());
  const auto list = [&]() -> Result<> {
    TRY(connection.Get("/v1/workspaces?limit=50"));
    return {};
  };
  const std::vector<Step> steps{
      {std::bind_front(&Driver::Exec, &driver), std::bind_front(&Driver::Stop, &driver)}, {list}};
  const auto turns = static_cast<int>(std::ceil(2 * options.seconds));
  const std::vector<Milliseconds> alone = TRY(Medians(steps, turns));
  TRY(driver.Stop());
  const std::uint64_t count = options.Scaled(100'000);
  TRY(database.Query(fmt::format(R"(INSERT INTO workspaces SELECT (jsonb_populate_record(w,
      jsonb_build_object('id', w.id || n, 'user', w."user" || '-' || n))).* FROM workspaces w, generate_series(1, {}) n;
      ANALYZE workspaces)",
                                 count),
                     {}, kSqlPatience));
  const std::vector<Milliseconds> among = TRY(Medians(steps, turns));
  const SqlRows sizes =
      TRY(database.Query("SELECT pg_total_relation_size('runs') / (SELECT count(*) FROM runs), "
                         "pg_total_relation_size('workspaces') / (SELECT count(*) FROM workspaces)",
                         {}, kSqlPatience));
  fmt::print("\nIn the database a run takes {} bytes and a workspace {}.\n", sizes.at(0)[0],
             sizes.at(0)[1]);
  PrintRatioHeader(fmt::format("Among {} workspaces", count));
  PrintRatio("Waking a native one", among[0], "among one", alone[0]);
  PrintRatio("Listing a page of 50", among[1], "among one", alone[1]);
  return {};
}

}  // namespace

Result<> MeasureReplicas(const Options& options) {
  const std::string schema = "bench_" + RandomHex(4);
  const std::string url = Environment("TEST_POSTGRES") + "?options=-csearch_path%3D" + schema;
  PostgresConnection database = TRY(PostgresConnection::Open(url, kSqlPatience));
  TRY(database.Query("CREATE SCHEMA " + schema, {}, kSqlPatience));
  const std::vector<std::string> shared{"SANDLOT_DATABASE=" + url,
                                        "SANDLOT_BLOBS=s3://bucket/" + schema};
  std::vector<std::string> forgetful = shared;
  forgetful.emplace_back("SANDLOT_HISTORY_ENABLED=false");
  fmt::print(
      "| Trivial Python on | Runs/s | CPU per run, ms | PostgreSQL's part, ms "
      "|\n|---|--:|--:|--:|\n");
  TRY(PrintRunCosts(options, "SQLite", {}));
  TRY(PrintRunCosts(options, "PostgreSQL", shared));
  TRY(PrintRunCosts(options, "PostgreSQL, with no history", forgetful));
  return PrintWorkspaceCosts(options, database, shared);
}

}  // namespace sandlot::bench
