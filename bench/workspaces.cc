#include "workspaces.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "connection.h"
#include "daemon.h"

namespace sandlot::bench {
namespace {

constexpr const char* kCommand = "echo $((6 * 7))";
constexpr std::string_view kAnswer = "42\n";

struct Job {
  std::function<Result<>()> timed;
  std::function<Result<>()> before = [] { return Result<>(); };
};

// The jobs take turns, so that the machine's drift falls on all alike.
Result<std::vector<Milliseconds>> Medians(const std::vector<Job>& jobs, int turns) {
  std::vector<Sample> samples(jobs.size());
  for (int turn = -1; turn < turns; ++turn) {
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      TRY(jobs[i].before());
      std::this_thread::sleep_for(Milliseconds(30));
      const auto start = Clock::now();
      TRY(jobs[i].timed());
      if (turn >= 0) samples[i].latencies.emplace_back(Clock::now() - start);
    }
  }
  std::vector<Milliseconds> medians;
  for (Sample& sample : samples) {
    std::ranges::sort(sample.latencies);
    medians.push_back(sample.Percentile(0.5));
  }
  return medians;
}

void PrintRow(std::string_view what, Milliseconds ours, std::string_view against,
              Milliseconds theirs) {
  fmt::print("| {} | {:.2f} | {} | {:.2f} | {:.2f}x |\n", what, ours.count(), against,
             theirs.count(), ours / theirs);
}

Result<> Check(const std::string& printed) {
  return printed == kAnswer ? Result<>() : Fail("wrong answer: " + printed);
}

class Driver {
 public:
  explicit Driver(unsigned short port) : connection_(port) {}

  // Each new one becomes the one that the other functions use.
  Result<> Create() {
    const Json made = TRY(
        connection_.Post("/v1/workspaces", fmt::format(R"({{"app":"a","user":"{}"}})", ++count_)));
    route_ = "/v1/workspaces/" + made["id"].String();
    return Exec();
  }

  Result<> Exec() {
    return Check(TRY(connection_.Post(route_ + "/exec",
                                      fmt::format(R"({{"command":"{}"}})", kCommand)))["stdout"]
                     .String());
  }

  Result<> Ask(ClientRequest request) {
    request.url.insert(0, route_);
    TRY(connection_.Fetch(std::move(request)));
    return {};
  }

  Result<> Stop() { return route_.empty() ? Result<>() : Ask({.method = "POST", .url = "/stop"}); }

 private:
  Connection connection_;
  std::string route_;
  int count_ = 0;
};

// runc's own default container, with the image as its read-only root.
Result<std::vector<std::string>> RuncCommand(const std::string& bundle, const std::string& image) {
  TRY(RunProgram({"runc", "spec", "--bundle", bundle}));
  const Json usual = TRY(Json::Parse(TRY(ReadFile(bundle + "/config.json")), 16));
  JsonWriter json;
  // It merges members that come twice.
  json.BeginObject().Splice(usual).Key("root").BeginObject().Member("path", image).EndObject();
  json.Key("process").BeginObject().Member("terminal", false);
  json.Key("args").Array(std::array{"/usr/bin/bash", "-c", kCommand}).EndObject().EndObject();
  TRY(WriteAll(TRY(Open(bundle + "/config.json", O_WRONLY | O_TRUNC)).get(), json.Take(),
               "the bundle"));
  return std::vector<std::string>{"/usr/sbin/runc",
                                  "--root",
                                  bundle + "/runc",
                                  "run",
                                  "--bundle",
                                  bundle,
                                  fmt::format("bench-{}", ::getpid())};
}

Result<> CompareLatencies(const Options& options, const Daemon& daemon, Driver& client) {
  const auto turns = static_cast<int>(options.seconds * 5);
  const std::vector<std::string> runc = TRY(RuncCommand(daemon.directory(), options.image));
  const auto stop = [&] { return client.Stop(); };
  const std::vector<Milliseconds> starts =
      TRY(Medians({{[&]() -> Result<> { return Check(TRY(OutputOf(runc))); }, stop},
                   {[&] { return client.Create(); }},
                   {[&] { return client.Exec(); }, stop}},
                  turns));
  PrintRow("Create, to the first command's result", starts[1], "`runc run`", starts[0]);
  PrintRow("Wake a stopped one, the same", starts[2], "creating", starts[1]);
  const auto bash = [&]() -> Result<> {
    return Check(TRY(OutputOf({"/usr/bin/bash", "-c", kCommand}, options.image)));
  };
  const std::vector<Milliseconds> commands =
      TRY(Medians({{bash}, {[&] { return client.Exec(); }}}, 4 * turns));
  PrintRow("A command in a running one", commands[1], "`bash -c`", commands[0]);
  return {};
}

Result<> CompareTransfers(const Daemon& daemon, Driver& client) {
  constexpr MiB kSize{1024};
  const std::string source = daemon.directory() + "/source";
  const std::string copy = daemon.directory() + "/copy";
  TRY(RunProgram({"sh", "-c", R"(head -c "$0" /dev/urandom >"$1" && sync "$1")",
                  std::to_string(kSize.bytes()), source}));
  const auto remove_copy = [&] {
    return RunProgram({"sh", "-c", R"(rm -f "$0" && sync -f "${0%/*}")", copy});
  };
  const auto cp = [&] {
    return RunProgram({"sh", "-c", R"(cp --reflink=never "$0" "$1" && sync "$1")", source, copy});
  };
  const auto remove_upload = [&] {
    return client.Ask(
        {.method = "POST", .url = "/exec", .body = R"({"command":"rm -f f; sync -f ."})"});
  };
  const auto upload = [&]() -> Result<> {
    return client.Ask(
        {.method = "PUT", .url = "/files/f", .file = TRY(Open(source, O_RDONLY)).get()});
  };
  const auto download = [&]() -> Result<> {
    const UniqueFd file = TRY(Open(copy, O_WRONLY | O_CREAT));
    TRY(client.Ask({.url = "/files/f", .on_body = [&](std::string_view bytes) {
                      return WriteAll(file.get(), bytes, copy);
                    }}));
    return ::fsync(file.get()) == 0 ? Result<>() : SystemError("save", copy);
  };
  const double before = daemon.PeakMemoryMiB();
  const std::vector<Milliseconds> times =
      TRY(Medians({{cp, remove_copy}, {upload, remove_upload}, {download, remove_copy}}, 5));
  TRY(RunProgram({"cmp", source, copy}));
  PrintRow("Upload 1 GiB, to disk", times[1], "`cp` and `sync`", times[0]);
  PrintRow("Download it, to disk", times[2], "`cp` and `sync`", times[0]);
  fmt::print("\nThe transfers raise the daemon's peak memory by {:.1f} MiB\n",
             daemon.PeakMemoryMiB() - before);
  return {};
}

// All that the kernel cannot take back: its own structures too, and no file cache.
Result<double> UnreclaimableMiB() {
  const std::string text = TRY(ReadFile("/proc/meminfo"));
  double total = 0;
  for (const std::string_view label : {"\nAnonPages:", "\nShmem:", "\nSUnreclaim:", "\nPageTables:",
                                       "\nPercpu:", "\nVmallocUsed:"}) {
    total += std::strtod(&text.at(text.find(label) + label.size()), nullptr) / 1024;
  }
  return total;
}

Result<> MeasureIdleMemory(const Options& options) {
  constexpr int kCount = 500;
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  Driver client(daemon->port());
  const double processes = daemon->ProportionalSetSizeMiB();
  const double machine = TRY(UnreclaimableMiB());
  for (int i = 0; i < kCount; ++i) TRY(client.Create());
  std::this_thread::sleep_for(Seconds(5));
  fmt::print(
      "{} idle workspaces, each: {:.2f} MiB PSS; {:.2f} MiB of the machine's unreclaimable "
      "memory\n",
      kCount, (daemon->ProportionalSetSizeMiB() - processes) / kCount,
      (TRY(UnreclaimableMiB()) - machine) / kCount);
  return {};
}

Result<> Compare(const Options& options) {
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  Driver client(daemon->port());
  fmt::print(
      "\n| Workspaces | Median, ms | Against | Median, ms | Ratio |\n|---|--:|---|--:|--:|\n");
  TRY(CompareLatencies(options, *daemon, client));
  return CompareTransfers(*daemon, client);
}

}  // namespace

Result<> MeasureWorkspaces(const Options& options) {
  TRY(Compare(options));
  return MeasureIdleMemory(options);
}

}  // namespace sandlot::bench
