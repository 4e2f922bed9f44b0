#include "sandboxes.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon.h"
#include "image/catalog.h"
#include "workspace_driver.h"

namespace sandlot::bench {

Result<> MeasureSandboxes(const Options& options) {
  constexpr std::string_view kScheme = "unix://";
  const std::string engine = Environment("DOCKER_HOST");
  const bool has_docker = engine.starts_with(kScheme);
  // This one gives Docker the image.
  if (has_docker)
    TRY(Daemon::Start(options.sandlot, {"SANDLOT_BACKEND=docker", "SANDLOT_RUNS_SPARES=0"}));
  const auto daemon = TRY(Daemon::Start(options.sandlot));

  JsonWriter task;
  task.BeginObject().Member("port", daemon->port()).Member("key", kApiKey);
  task.Member("turns", std::ceil(options.seconds * 3)).Member("image", ImageId(options.image));
  task.Member("docker", has_docker ? engine.substr(kScheme.size()) : "").EndObject();
  const Json medians =
      TRY(Json::Parse(TRY(OutputOf({SOURCE_DIR "/build/node24/bin/node",
                                    SOURCE_DIR "/tests/sdk/timings.mjs", task.Take()})),
                      2));
  const auto time = [&](std::string_view name) {
    return Milliseconds(ParseNumber<double>(medians[name].text()).value_or(0));
  };

  PrintRatioHeader("OpenSandbox's SDK");
  PrintRatio("A command", time("command"), "the native API", time("native command"));
  const char* against = has_docker ? "Docker's create and start" : "the native API";
  const Milliseconds theirs = time(has_docker ? "docker" : "native create");
  PrintRatio("Create, until it is ready", time("create"), against, theirs);
  PrintRatio("The same as FastGPT asks for it", time("fastgpt"), against, theirs);
  return {};
}

}  // namespace sandlot::bench
