// A disk is a claim. All pods on it have its name, so there is never more than one.

#include <fmt/core.h>

#include "backend/kubernetes/pods.h"
#include "channel/container.h"
#include "jail/mounts.h"

namespace sandlot {
namespace {

constexpr std::string_view kAsideLabel = "sandlot.aside";

// Where the agent, which is not root, must be able to write.
constexpr std::string_view kAgentsVolumes = R"([
  {{"name": "shm", "emptyDir": {{"medium": "Memory", "sizeLimit": "{}Mi"}}}},
  {{"name": "run", "emptyDir": {{"medium": "Memory", "sizeLimit": "{}Mi"}}}},
  {{"name": "state", "emptyDir": {{}}}}, {{"name": "logs", "emptyDir": {{}}}}])";
constexpr std::string_view kAgentsMounts = R"([
  {"name": "shm", "mountPath": "/dev/shm"}, {"name": "run", "mountPath": "/run"},
  {"name": "state", "mountPath": "/var/lib/sandlot"}, {"name": "logs", "mountPath": "/var/log/sandlot"}])";

class KubernetesWorkspaces final : public WorkspaceEngine {
 public:
  KubernetesWorkspaces(const KubernetesOptions& options, Ownership ownership,
                       const std::string& image)
      : pods_(options, image), ownership_(std::move(ownership)) {}

  Result<> Prepare() override { return pods_.Prepare(); }

  Result<> MakeDisk(const Machine& machine) override {
    const std::string& disk = machine.disk;
    JsonWriter json;
    json.BeginObject().Key("metadata").BeginObject().Member("name", ownership_.NameOf(disk));
    json.Key("labels").Object(ownership_.OfDisk(disk)).EndObject();
    json.Key("spec").BeginObject().Key("accessModes").Array(std::array{"ReadWriteOnce"});
    if (const std::string& chosen = pods_.options().storage_class; !chosen.empty())
      json.Member("storageClassName", chosen);
    json.Member("resources",
                Json::FromTrustedText(fmt::format(R"({{"requests":{{"storage":"{}Mi"}}}})",
                                                  machine.disk_size.count)));
    const Result<Json> made =
        pods_.Api().Call("POST", "persistentvolumeclaims", json.EndObject().EndObject().Take());
    if (!made && !Is(made, ErrorKind::kConflict)) return Unavailable(made.error().message);
    return {};
  }

  Result<> RemoveDisk(const std::string& disk) override {
    return pods_.Api().Delete(ClaimOf(disk));
  }

  Result<> SetAside(const std::string& disk) override {
    TRY(pods_.Api().Call(
        "PATCH", ClaimOf(disk),
        fmt::format(R"({{"metadata":{{"labels":{{"{}":"true"}}}}}})", kAsideLabel)));
    return {};
  }

  Result<Names> ListDisks() override {
    Names disks;
    TRY(pods_.Api().List("persistentvolumeclaims",
                         Pods::Selector({{kStoreLabel, ownership_.store}}), [&](const Json& claim) {
                           const Json labels = claim["metadata"]["labels"];
                           if (IsThere(claim) && labels[kAsideLabel].is(Json::Kind::kNull))
                             disks.push_back(labels[kDiskLabel].String());
                         }));
    return disks;
  }

  Result<Epitaph> Host(const Machine& machine, int daemon,
                       const std::function<void()>& on_up) override {
    const std::string name = ownership_.NameOf(machine.disk);
    const std::string claim = ownership_.NameOf(machine.volume);
    if (!IsThere(TRY(pods_.Api().Find(ClaimOf(machine.volume)))))
      return Epitaph::Of(Epitaph::Cause::kEnded, "its disk is missing: the claim " + claim);
    const MiB memory = machine.limits.memory;
    const PodPlan plan{.name = name,
                       .image = machine.image,
                       .job = kWorkspaceArgument,
                       .labels = ownership_.OfDisk(machine.disk),
                       .limits = machine.limits,
                       .root_layer = machine.disk_size,
                       .volumes = Json::FromTrustedText(fmt::format(
                           kAgentsVolumes, SizeOfDevShm(memory).count, SizeOfRun(memory).count)),
                       .mounts = Json::FromTrustedText(std::string(kAgentsMounts)),
                       .claim = claim};
    Result<Epitaph> epitaph = pods_.Host(plan, daemon, on_up);
    if (!Is(epitaph, ErrorKind::kConflict)) return epitaph;
    // A replica made it as it lost its lease, or a request for it arrived late.
    TRY(pods_.RemoveAndWait(name));
    return pods_.Host(plan, daemon, on_up);
  }

  Result<> Halt(const std::string& disk) override {
    return pods_.RemoveAndWait(ownership_.NameOf(disk));
  }

  Result<> SetFrozen(const std::string& /*disk*/, bool /*is_frozen*/) override {
    return Fail("Kubernetes cannot pause a pod", ErrorKind::kUnsupported);
  }

 private:
  static bool IsThere(const Json& claim) {
    return !claim.is(Json::Kind::kNull) &&
           claim["metadata"]["deletionTimestamp"].is(Json::Kind::kNull);
  }

  std::string ClaimOf(const std::string& disk) const {
    return "persistentvolumeclaims/" + ownership_.NameOf(disk);
  }

  Pods pods_;
  Ownership ownership_;
};

}  // namespace

std::unique_ptr<WorkspaceEngine> KubernetesForWorkspaces(const KubernetesOptions& options,
                                                         const Ownership& ownership,
                                                         const std::string& image) {
  return std::make_unique<KubernetesWorkspaces>(options, ownership, image);
}

}  // namespace sandlot
