#include "engines.h"

#include <fmt/core.h>

#include "backend/kubernetes/kube_api.h"
#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon.h"
#include "image/catalog.h"
#include "workspace_driver.h"

namespace sandlot::bench {
namespace {

struct Baseline {
  std::string_view name;
  std::function<Result<Client>(const Workload&)> make;
};

// Of all that runs here, so with the engine's share.
double MemoryOfAllMiB() { return TreeSizeKiB("1") / 1024; }

Result<> MeasureContainedWorkspaces(const Options& options, const Daemon& daemon) {
  Driver driver(daemon.port());
  const auto create = std::bind_front(&Driver::Create, &driver);
  const auto stop = std::bind_front(&Driver::Stop, &driver);
  const auto exec = std::bind_front(&Driver::Exec, &driver);
  const auto turns = static_cast<int>(std::ceil(options.seconds / 2));
  const std::vector<Milliseconds> times =
      TRY(Medians({{create, stop}, {exec, stop}, {exec}}, turns));
  const std::uint64_t count = options.Scaled(20);
  const double before = MemoryOfAllMiB();
  for (std::uint64_t i = 0; i < count; ++i) TRY(create());
  fmt::print(
      "\nA workspace's first result: {:.0f} ms when new, {:.0f} ms when stopped, {:.1f} ms when "
      "running. An idle one: {:.1f} MiB\n",
      times[0].count(), times[1].count(), times[2].count(),
      (MemoryOfAllMiB() - before) / static_cast<double>(count));
  return {};
}

Result<> CompareWithEngine(const Options& options, const std::string& backend,
                           const Baseline& baseline) {
  const std::string setting = "SANDLOT_BACKEND=" + backend;
  const auto warm = TRY(Daemon::Start(options.sandlot, {setting, "SANDLOT_RUNS_SPARES=4"}));
  const auto cold = TRY(Daemon::Start(options.sandlot, {setting, "SANDLOT_RUNS_SPARES=0"}));
  // For the last container to go and its successor to come.
  const auto settle = [&] {
    std::this_thread::sleep_for(Seconds(options.seconds / 5));
    return Result<>();
  };
  PrintRatioHeader(backend);
  for (const Workload& workload : {kWorkloads[0], kWorkloads[1]}) {
    if (!workload.name.contains(options.only)) continue;
    long n = 0;
    std::vector<Step> steps;
    const Client theirs = TRY(baseline.make(workload));
    for (const Client& client :
         {theirs, SandlotClient(workload, warm->port()), SandlotClient(workload, cold->port())})
      steps.push_back({[client, &n] { return client(++n); }, settle});
    const std::vector<Milliseconds> times =
        TRY(Medians(steps, static_cast<int>(std::ceil(options.seconds))));
    PrintRatio(fmt::format("{}, from the pool", workload.name), times[1], baseline.name, times[0]);
    PrintRatio("With no pool", times[2], baseline.name, times[0]);
  }
  return options.only.empty() ? MeasureContainedWorkspaces(options, *cold) : Result<>();
}

// Until its container has ended and its output is read. The pod's phase changes a second later.
Result<> RunInPod(KubeAccess& access, const std::string& image, std::vector<std::string> command,
                  long n) {
  const std::string name = "bench-" + RandomHex(6);
  command.push_back(fmt::format(kInputs, n));
  KubeApi api(access);
  TRY(api.Call(
      "POST", "pods",
      fmt::format(
          R"({{"metadata": {{"name": "{}"}}, "spec": {{"restartPolicy": "Never", "automountServiceAccountToken": false,
        "containers": [{{"name": "main", "image": "{}", "command": {}, "securityContext": {{
          "runAsNonRoot": true, "runAsUser": 10001, "allowPrivilegeEscalation": false,
          "capabilities": {{"drop": ["ALL"]}}, "seccompProfile": {{"type": "RuntimeDefault"}}}}}}]}}}})",
          name, image, JsonWriter().Array(command).Take())));
  TRY(api.AwaitPod(name, Seconds(120), -1, [](const Json& pod) {
    return pod["status"].text().contains(R"("terminated")");
  }));
  const Json printed = TRY(api.Call("GET", "pods/" + name + "/log"));
  TRY(api.Delete("pods/" + name));
  return CheckTotal(printed, n, printed.text());
}

}  // namespace

Result<> MeasureDocker(const Options& options) {
  const auto make = [&](const Workload& workload) { return DockerClient(workload, options.image); };
  return CompareWithEngine(options, "docker", {"`docker run --rm`", make});
}

Result<> MeasureKubernetes(const Options& options) {
  KubeAccess access;
  TRY(access.Load({}));
  const auto make = [&](const Workload& workload) -> Result<Client> {
    return std::bind_front(RunInPod, std::ref(access),
                           "localhost/sandlot:" + ImageId(options.image),
                           InterpreterCommand(workload, options.image));
  };
  return CompareWithEngine(options, "kubernetes", {"a pod of its own", make});
}

}  // namespace sandlot::bench
