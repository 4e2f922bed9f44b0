#include "workspaces.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

Result<> CompareLatencies(const Options& options, const Daemon& daemon, Driver& client) {
  const auto turns = static_cast<int>(options.seconds * 5);
  const RuncBundle bundle = TRY(RuncBundle::Make(options.image, daemon.directory()));
  const auto runc = [&]() -> Result<> {
    return CheckAnswer(TRY(bundle.Run({"/usr/bin/bash", "-c", kCommand})));
  };
  const auto stop = [&] { return client.Stop(); };
  const std::vector<Milliseconds> starts = TRY(Medians(
      {{runc, stop}, {[&] { return client.Create(); }}, {[&] { return client.Exec(); }, stop}},
      turns));
  PrintRatio("Create, to the first command's result", starts[1], "`runc run`", starts[0]);
  PrintRatio("Wake a stopped one, the same", starts[2], "creating", starts[1]);
  const auto bash = [&]() -> Result<> {
    return CheckAnswer(TRY(OutputOf({"/usr/bin/bash", "-c", kCommand}, options.image)));
  };
  const std::vector<Milliseconds> commands =
      TRY(Medians({{bash}, {[&] { return client.Exec(); }}}, 4 * turns));
  PrintRatio("A command in a running one", commands[1], "`bash -c`", commands[0]);
  return {};
}

Result<> CompareTransfers(const Options& options, const Daemon& daemon, Driver& client) {
  const MiB size{options.Scaled(1024)};
  const std::string source = daemon.directory() + "/source";
  const std::string copy = daemon.directory() + "/copy";
  TRY(RunProgram({"sh", "-c", R"(head -c "$0" /dev/urandom >"$1" && sync "$1")",
                  std::to_string(size.bytes()), source}));
  const auto remove_copy = [&] {
    return RunProgram({"sh", "-c", R"(rm -f "$0" && sync -f "${0%/*}")", copy});
  };
  const auto cp = [&] {
    return RunProgram({"sh", "-c", R"(cp --reflink=never "$0" "$1" && sync "$1")", source, copy});
  };
  const auto remove_upload = [&]() -> Result<> {
    TRY(client.Run("rm -f f; sync -f ."));
    return {};
  };
  const auto upload = [&]() -> Result<> {
    const UniqueFd file = TRY(Open(source, O_RDONLY));
    return client.Ask({.method = "PUT", .url = "/files/f", .file = file.get()});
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
  PrintRatio(fmt::format("Upload {} MiB, to disk", size.count), times[1], "`cp` and `sync`",
             times[0]);
  PrintRatio("Download it, to disk", times[2], "`cp` and `sync`", times[0]);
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
  const std::uint64_t count = options.Scaled(500);
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  Driver client(daemon->port());
  const double processes = daemon->ProportionalSetSizeMiB();
  const double machine = TRY(UnreclaimableMiB());
  for (std::uint64_t i = 0; i < count; ++i) TRY(client.Create());
  std::this_thread::sleep_for(Seconds(options.seconds / 2));
  fmt::print(
      "{} idle workspaces, each: {:.2f} MiB PSS; {:.2f} MiB of the machine's unreclaimable "
      "memory\n",
      count, (daemon->ProportionalSetSizeMiB() - processes) / count,
      (TRY(UnreclaimableMiB()) - machine) / count);
  return {};
}

Result<> CompareWorkspaces(const Options& options) {
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  Driver client(daemon->port());
  PrintRatioHeader("Workspaces");
  TRY(CompareLatencies(options, *daemon, client));
  return CompareTransfers(options, *daemon, client);
}

}  // namespace

Result<> MeasureWorkspaces(const Options& options) {
  TRY(CompareWorkspaces(options));
  return MeasureIdleMemory(options);
}

}  // namespace sandlot::bench
