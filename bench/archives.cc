#include "archives.h"

#include <fmt/core.h>

#include "base/process.h"
#include "daemon.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

// Random bytes in Base64, which shrink by a quarter.
constexpr std::string_view kFill = R"(python3 -c '
import base64, os, random
random.seed(1)
for i in range({0}):
    os.makedirs(f"d{{i // 100}}", exist_ok=True)
    open(f"d{{i // 100}}/f{{i}}", "wb").write(base64.b64encode(random.randbytes({1} * 3 // 4)))')";
constexpr std::string_view kDigest = "find . -type f | LC_ALL=C sort | xargs cat | cksum";

struct Tree {
  std::uint64_t files;
  std::uint64_t file_bytes;
};

// Both sides read a tree that is not in the page cache, and are done when the disk has it all.
Result<> CompareWithTar(const Daemon& daemon, const Tree& tree, int turns) {
  const auto on_host = [&](std::string_view script) {
    return OutputOf({"/bin/bash", "-eo", "pipefail", "-c",
                     fmt::format("PATH=/usr/bin; cd \"$0\"; {}", script), daemon.directory()});
  };
  const auto job = [&](std::string_view script) {
    return [=]() -> Result<> {
      TRY(on_host(script));
      return {};
    };
  };
  const std::string fill = fmt::format(kFill, tree.files, tree.file_bytes);
  Driver client(daemon.port());
  TRY(client.Create());
  TRY(client.Run(fill));
  const std::string digest =
      TRY(on_host(fmt::format("mkdir tree; cd tree; {}; {}", fill, kDigest)));
  const auto evict =
      job("sync -f .; find tree workspaces -type f -print0 | python3 -c 'import os, sys\n"
          "for path in sys.stdin.read().split(chr(0))[:-1]:\n"
          "  file = os.open(path, 0); os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED); "
          "os.close(file)'");
  const auto stop_and_evict = [&]() -> Result<> {
    TRY(client.Stop());
    return evict();
  };
  const std::vector<Milliseconds> times =
      TRY(Medians({{job("tar -C tree -c . | zstd -1 >tar.zst; sync tar.zst"), stop_and_evict},
                   {[&] { return client.Ask({.method = "POST", .url = "/archive"}); }},
                   {job("zstd -d <tar.zst | tar -C tree -x; sync -f ."),
                    job("rm -r tree; mkdir tree; sync -f .")},
                   {[&] { return client.Exec(); }, job("rm tar.zst; sync -f .")}},
                  turns));
  if (TRY(client.Run(kDigest)) != digest) return Fail("the restored files differ");
  const std::string what = fmt::format("{} files of {} KiB", tree.files, tree.file_bytes >> 10U);
  PrintRatio("Archive " + what, times[1], "`tar` to `zstd`", times[0]);
  PrintRatio("Restore them", times[3], "`zstd` to `tar`", times[2]);
  TRY(client.Ask({.method = "DELETE"}));
  return job("rm -r tree")();
}

}  // namespace

Result<> MeasureArchives(const Options& options) {
  const auto daemon = TRY(Daemon::Start(options.sandlot));
  const double before = daemon->PeakMemoryMiB();
  PrintRatioHeader("Archives");
  for (const Tree& tree :
       {Tree{options.Scaled(1024), 1 << 20}, Tree{options.Scaled(102), 1 << 20},
        Tree{options.Scaled(100'000), 1024}, Tree{options.Scaled(10'000), 1024}}) {
    TRY(CompareWithTar(*daemon, tree, options.scale < 1 ? 1 : 3));
  }
  fmt::print("\nThey raise the daemon's peak memory by {:.1f} MiB\n",
             daemon->PeakMemoryMiB() - before);
  return {};
}

}  // namespace sandlot::bench
