// The benchmarks. docs/performance.md explains their methods.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "archives.h"
#include "doors.h"
#include "engines.h"
#include "lambda.h"
#include "measure.h"
#include "overload.h"
#include "providers.h"
#include "replicas.h"
#include "runs.h"
#include "sandboxes.h"
#include "storage.h"
#include "workspaces.h"

namespace sandlot::bench {
namespace {

Result<> Run(const Options& options) {
  if (::geteuid() != 0) return Fail("run this as root: the baselines chroot into the image");
  const auto wants = [&](std::string_view part) {
    return options.part.empty() || options.part == part;
  };
  if (options.part == "docker") return MeasureDocker(options);
  if (options.part == "kubernetes") return MeasureKubernetes(options);
  if (options.part == "replicas") return MeasureReplicas(options);
  if (wants("runs")) TRY(MeasureRuns(options));
  if (wants("overload")) TRY(MeasureOverload(options));
  if (wants("doors")) TRY(MeasureDoors(options));
  if (wants("lambda")) TRY(MeasureLambda(options));
  if (wants("sandboxes")) TRY(MeasureSandboxes(options));
  if (wants("providers")) TRY(MeasureProviders(options));
  if (wants("storage")) TRY(MeasureStorage(options));
  if (wants("workspaces")) TRY(MeasureWorkspaces(options));
  return wants("archives") ? MeasureArchives(options) : Result<>();
}

}  // namespace
}  // namespace sandlot::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) {
  sandlot::bench::Options options;
  CLI::App app("Measures Sandlot against spawning the same interpreter.");
  app.add_option("--sandlot", options.sandlot, "The daemon's binary")->required();
  app.add_option("--image", options.image, "The guest image's directory")->required();
  app.add_option("--part", options.part,
                 "Only this part; the last three need a rig, and are left out otherwise")
      ->check(
          CLI::IsMember({"runs", "overload", "doors", "lambda", "sandboxes", "providers", "storage",
                         "workspaces", "archives", "docker", "kubernetes", "replicas"}));
  app.add_option("--only", options.only, "Only workloads with this in their name");
  app.add_option("--seconds", options.seconds, "Length of each measurement");
  app.add_option("--scale", options.scale, "A factor for sizes and counts");
  app.add_option("--clients", options.clients, "Concurrent clients; by default four per core");
  CLI11_PARSE(app, argc, argv);
  const sandlot::Result<> outcome = sandlot::bench::Run(options);
  if (!outcome) fmt::print(stderr, "bench: {}\n", outcome.error().message);
  return outcome ? 0 : 1;
}
