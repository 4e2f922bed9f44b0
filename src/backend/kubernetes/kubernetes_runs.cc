#include <fmt/core.h>

#include "backend/kubernetes/pods.h"
#include "base/process.h"
#include "channel/container.h"

namespace sandlot {
namespace {

class KubernetesRuns final : public RunEngine {
 public:
  KubernetesRuns(const KubernetesOptions& options, Ownership ownership, const std::string& image,
                 const RunLimits& limits)
      : pods_(options, image),
        ownership_(std::move(ownership)),
        plan_{.image = image,
              .job = kRunArgument,
              .labels = ownership_.OfRun(),
              .limits{.cpu_cores = limits.cpu_cores},
              .volumes = Json::FromTrustedText(fmt::format(
                  R"([{{"name":"disk","emptyDir":{{"medium":"Memory","sizeLimit":"{}Mi"}}}}])",
                  limits.disk.count)),
              .mounts = Json::FromTrustedText(
                  R"([{"name":"disk","mountPath":"/sandbox"},)"
                  R"({"name":"disk","mountPath":"/tmp","subPath":"tmp"},)"
                  R"({"name":"disk","mountPath":"/dev/shm","subPath":"shm"}])")} {}

  Result<> Prepare() override { return pods_.Prepare(); }

  Result<Epitaph> Host(const std::string& name, MiB memory, int daemon) override {
    if (IsHungUp(daemon)) return Epitaph();
    PodPlan plan = plan_;
    plan.name = name;
    plan.limits.memory = memory;
    return pods_.Host(plan, daemon, [] {});
  }

  Result<> Remove(const std::string& name) override { return pods_.Api().Delete("pods/" + name); }

  Result<Names> ListOwn() override {
    return List(Pods::Selector({{kOwnerLabel, ownership_.owner}}));
  }

  Result<Names> ListIdle() override {
    return List(Pods::Selector({{kStoreLabel, ownership_.store}, {kKindLabel, "run"}}) +
                "&fieldSelector=status.phase%21%3DRunning");
  }

  Seconds patience() const override { return pods_.options().start_time; }

 private:
  Result<Names> List(const std::string& selectors) {
    Names names;
    TRY(pods_.Api().List("pods", selectors, [&](const Json& pod) {
      names.push_back(pod["metadata"]["name"].String());
    }));
    return names;
  }

  Pods pods_;
  Ownership ownership_;
  PodPlan plan_;
};

}  // namespace

std::unique_ptr<RunEngine> KubernetesForRuns(const KubernetesOptions& options,
                                             const Ownership& ownership, const std::string& image,
                                             const RunLimits& limits) {
  return std::make_unique<KubernetesRuns>(options, ownership, image, limits);
}

}  // namespace sandlot
