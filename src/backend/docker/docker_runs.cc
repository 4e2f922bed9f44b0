#include <fmt/core.h>

#include <semaphore>

#include "backend/docker/docker_site.h"
#include "base/process.h"
#include "channel/container.h"
#include "channel/spawn.h"

namespace sandlot {
namespace {

Json HostConfigForRuns(const RunLimits& limits, MiB memory) {
  JsonWriter json;
  // The agent is one more process.
  DockerSite::WriteLimits(
      json.BeginObject(),
      {.memory = memory, .cpu_cores = limits.cpu_cores, .processes = limits.processes + 1});
  json.Member("ReadonlyRootfs", true)
      .Member("ShmSize", limits.disk.bytes())
      .Member("OomScoreAdj", 1000);
  json.Key("Tmpfs").BeginObject().Member(
      "/sandbox", fmt::format("exec,mode=755,uid={0},gid={0},size={1},nr_inodes={2}", kFirstGuestId,
                              limits.disk.bytes(), limits.disk.bytes() / kDiskBytesPerInode));
  return json.EndObject().EndObject().TakeJson();
}

class DockerRuns final : public RunEngine {
 public:
  DockerRuns(const DockerOptions& options, Ownership ownership, std::string image,
             const RunLimits& limits)
      : site_(options),
        ownership_(std::move(ownership)),
        image_(std::move(image)),
        limits_(limits) {}

  Result<> Prepare() override { return site_.Prepare(image_); }

  Result<Epitaph> Host(const std::string& name, MiB memory, int daemon) override {
    starting_.acquire();
    std::unique_ptr<DockerRuns, void (*)(DockerRuns*)> turn(
        this, [](DockerRuns* self) { self->starting_.release(); });
    if (IsHungUp(daemon)) return Epitaph();
    DockerApi api = site_.Api();
    TRY(site_.Create(api, {.name = name,
                           .image = image_,
                           .job = kRunArgument,
                           .user = kFirstGuestId,
                           .labels = ownership_.OfRun(),
                           .host_config = HostConfigForRuns(limits_, memory)}));
    return api.Host(name, daemon, [&] { turn.reset(); });
  }

  Result<> Remove(const std::string& name) override { return site_.Remove(name); }

  Result<Names> ListOwn() override {
    return List(DockerSite::Filter({{kOwnerLabel, ownership_.owner}}));
  }

  Result<Names> ListIdle() override {
    return List(
        DockerSite::Filter({{kStoreLabel, ownership_.store}, {kKindLabel, "run"}},
                           Json::FromTrustedText(R"({"status":["created","exited","dead"]})")));
  }

  Seconds patience() const override { return Seconds(120); }

 private:
  // More at once only slow the engine down.
  static constexpr int kMostStarting = 16;

  Result<Names> List(const std::string& filter) const {
    const Json found = TRY(site_.Api().Call({.url = "/containers/json?all=1&" + filter}));
    Names ids;
    for (auto items = found.Items(); const auto item = items.Next();)
      ids.push_back(item->value["Id"].String());
    return ids;
  }

  DockerSite site_;
  Ownership ownership_;
  std::string image_;
  RunLimits limits_;
  std::counting_semaphore<kMostStarting> starting_{kMostStarting};
};

}  // namespace

std::unique_ptr<RunEngine> DockerForRuns(const DockerOptions& options, const Ownership& ownership,
                                         const std::string& image, const RunLimits& limits) {
  return std::make_unique<DockerRuns>(options, ownership, image, limits);
}

}  // namespace sandlot
