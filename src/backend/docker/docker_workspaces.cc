// A disk is a volume, and a container that is kept across stops for its root layer.

#include <fmt/core.h>

#include <set>

#include "backend/container/guest_image.h"
#include "backend/docker/docker_site.h"
#include "channel/agent.h"
#include "channel/container.h"
#include "jail/mounts.h"

namespace sandlot {
namespace {

// The agent, its threads and its supervisors share the container's limit.
constexpr std::uint64_t kProcessesOfAgent = 8;
constexpr std::string_view kBareSuffix = "-bare";
// A volume cannot be changed, so an empty one with this suffix marks it as set aside.
constexpr std::string_view kAsideSuffix = "-aside";

// Those of kRootCapabilities.
constexpr std::array kGuestCapabilities{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID",
                                        "KILL",  "SETGID",       "SETUID", "NET_BIND_SERVICE"};

JsonWriter BeginLimits(SlotLimits limits) {
  limits.processes += kProcessesOfAgent;
  JsonWriter json;
  DockerSite::WriteLimits(json.BeginObject(), limits);
  return json;
}

Json HostConfigFor(const WorkspaceEngine::Machine& machine, const std::string& volume) {
  const MiB memory = machine.limits.memory;
  JsonWriter json = BeginLimits(machine.limits);
  json.Key("CapAdd")
      .Array(kGuestCapabilities)
      .Member("OomScoreAdj", 500)
      .Member("ShmSize", SizeOfDevShm(memory).bytes());
  json.Key("Tmpfs")
      .BeginObject()
      .Member("/run", fmt::format("exec,mode=755,size={}", SizeOfRun(memory).bytes()))
      .EndObject();
  json.Key("Mounts").BeginArray().BeginObject().Member("Type", "volume").Member("Source", volume);
  json.Member("Target", kVolumePath)
      .Member("VolumeOptions", Json::FromTrustedText(R"({"NoCopy":true})"));
  return json.EndObject().EndArray().EndObject().TakeJson();
}

class DockerWorkspaces final : public WorkspaceEngine {
 public:
  DockerWorkspaces(const DockerOptions& options, Ownership ownership, std::string image)
      : site_(options), ownership_(std::move(ownership)), image_(std::move(image)) {}

  Result<> Prepare() override {
    agent_files_ = TRY(AgentFiles());
    return site_.Prepare(image_);
  }

  Result<> MakeDisk(const Machine& machine) override { return MakeVolume(machine.disk, ""); }
  Result<> SetAside(const std::string& disk) override { return MakeVolume(disk, kAsideSuffix); }

  Result<> RemoveDisk(const std::string& disk) override {
    const std::string name = ownership_.NameOf(disk);
    TRY(site_.Remove(name));
    const Result<Json> removed = site_.Api().Call({.method = "DELETE", .url = "/volumes/" + name});
    if (!Is(removed, ErrorKind::kNotFound)) TRY(removed);
    return {};
  }

  Result<Names> ListDisks() override {
    const Json found = TRY(site_.Api().Call(
        {.url = "/volumes?" + DockerSite::Filter({{kStoreLabel, ownership_.store}})}));
    std::set<std::string> disks;
    Names aside;
    for (auto items = found["Volumes"].Items(); const auto item = items.Next();) {
      const std::string disk = item->value["Labels"][kDiskLabel].String();
      disks.insert(disk);
      if (item->value["Name"].String().ends_with(kAsideSuffix)) aside.push_back(disk);
    }
    for (const std::string& disk : aside) disks.erase(disk);
    return Names(disks.begin(), disks.end());
  }

  Result<Epitaph> Host(const Machine& machine, int daemon,
                       const std::function<void()>& on_up) override {
    const std::string volume = ownership_.NameOf(machine.volume);
    const std::string name =
        ownership_.NameOf(machine.disk) + std::string(machine.is_bare ? kBareSuffix : "");
    const std::string route = "/containers/" + name;
    DockerApi api = site_.Api();
    // The engine would make an empty one.
    const Result<Json> found = api.Call({.url = "/volumes/" + volume});
    if (Is(found, ErrorKind::kNotFound))
      return Epitaph::Of(Epitaph::Cause::kEnded, "its disk is missing: the volume " + volume);
    TRY(found);
    const Result<Json> kept = api.Call({.method = "POST",
                                        .url = route + "/update",
                                        .body = BeginLimits(machine.limits).EndObject().Take()});
    if (Is(kept, ErrorKind::kNotFound)) {
      TRY(site_.Create(api, {.name = name,
                             .image = machine.image,
                             .job = kWorkspaceArgument,
                             .labels = ownership_.OfDisk(machine.disk),
                             .host_config = HostConfigFor(machine, volume)}));
    } else {
      TRY(kept);
      // It may have an older release's, or have deleted it.
      TRY(api.Call({.method = "PUT", .url = route + "/archive?path=/", .body = agent_files_}));
    }
    return api.Host(name, daemon, on_up);
  }

  Result<> Halt(const std::string& disk) override {
    const std::string name = ownership_.NameOf(disk);
    DockerApi api = site_.Api();
    // It answers when the container has stopped, and with 304 if it had.
    TRY(api.CallIfThere({.method = "POST", .url = fmt::format("/containers/{}/stop?t=0", name)}));
    return site_.Remove(name + std::string(kBareSuffix));
  }

  Result<> SetFrozen(const std::string& disk, bool is_frozen) override {
    TRY(site_.Api().Call({.method = "POST",
                          .url = fmt::format("/containers/{}/{}", ownership_.NameOf(disk),
                                             is_frozen ? "pause" : "unpause")}));
    return {};
  }

 private:
  Result<> MakeVolume(const std::string& disk, std::string_view suffix) const {
    JsonWriter json;
    json.BeginObject().Member("Name", ownership_.NameOf(disk) + std::string(suffix));
    json.Key("Labels").Object(ownership_.OfDisk(disk)).EndObject();
    TRY(site_.Api().Call({.method = "POST", .url = "/volumes/create", .body = json.Take()}));
    return {};
  }

  DockerSite site_;
  Ownership ownership_;
  std::string image_;
  std::string agent_files_;
};

}  // namespace

std::unique_ptr<WorkspaceEngine> DockerForWorkspaces(const DockerOptions& options,
                                                     const Ownership& ownership,
                                                     const std::string& image) {
  return std::make_unique<DockerWorkspaces>(options, ownership, image);
}

}  // namespace sandlot
