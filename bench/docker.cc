#include "docker.h"

#include <fmt/core.h>

#include "base/process.h"
#include "base/text.h"
#include "daemon.h"
#include "workspace_driver.h"

namespace sandlot::bench {

Result<> MeasureDocker(const Options& options) {
  const std::string backend = "SANDLOT_RUNS_BACKEND=docker";
  const auto warm = TRY(Daemon::Start(options.sandlot, {backend, "SANDLOT_RUNS_SPARES=4"}));
  const auto cold = TRY(Daemon::Start(options.sandlot, {backend, "SANDLOT_RUNS_SPARES=0"}));
  const std::vector<std::string> docker{"/usr/bin/env", "PATH=/usr/bin",
                                        "DOCKER_HOST=" + Environment("DOCKER_HOST"), "docker"};
  std::vector<std::string> command = docker;
  command.insert(command.end(), {"images", "--quiet", "localhost/sandlot"});
  const std::string images = TRY(OutputOf(command));
  const std::string image = images.substr(0, images.find('\n'));
  command = docker;
  command.insert(command.end(), {"run", "--rm", "--network=none", image});

  // For the last container to go and its successor to come.
  const auto settle = [&] {
    std::this_thread::sleep_for(Seconds(options.seconds / 5));
    return Result<>();
  };
  PrintRatioHeader("Docker");
  for (const Workload& workload : {kWorkloads[0], kWorkloads[1]}) {
    long n = 0;
    std::vector<Job> jobs;
    for (const Client& client :
         {WrappedClient(workload, options.image, command), SandlotClient(workload, warm->port()),
          SandlotClient(workload, cold->port())}) {
      jobs.push_back({[client, &n] { return client(++n); }, settle});
    }
    const std::vector<Milliseconds> times =
        TRY(Medians(jobs, static_cast<int>(std::ceil(options.seconds))));
    PrintRatio(fmt::format("{}, from the pool", workload.name), times[1], "`docker run --rm`",
               times[0]);
    PrintRatio("With no pool", times[2], "`docker run --rm`", times[0]);
  }
  return {};
}

}  // namespace sandlot::bench
