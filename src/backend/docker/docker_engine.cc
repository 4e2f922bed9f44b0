#include "backend/docker/docker_engine.h"

#include <fmt/core.h>
#include <poll.h>

#include <future>

#include "backend/container/guest_image.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "channel/container_run.h"
#include "channel/spawn.h"

namespace sandlot {
namespace {

constexpr std::string_view kOwnerLabel = "sandlot.owner";
constexpr int kOldestApi = 41;  // Of 1.x. Newer engines drop old versions, so we follow up to this:
constexpr int kNewestApi = 44;
constexpr std::int64_t kCpuPeriodMicroseconds = 100'000;
constexpr std::uint64_t kDiskBytesPerInode = 4096;

bool HasLeft(int daemon) {
  pollfd state{.fd = daemon};
  return ::poll(&state, 1, 0) == 1;
}

void WriteConfinement(JsonWriter& json) {
  json.Member("NetworkMode", "none").Member("IpcMode", "private").Member("ReadonlyRootfs", true);
  json.Key("CapDrop")
      .Array(std::array{"ALL"})
      .Key("SecurityOpt")
      .Array(std::array{"no-new-privileges"});
  json.Key("ExtraHosts").Array(std::array{"sandbox:127.0.0.1"}).Member("Init", false);
  // The engine would otherwise keep all that crosses the channel.
  json.Key("LogConfig").BeginObject().Member("Type", "none").EndObject();
}

void WriteRunLimits(JsonWriter& json, const RunLimits& limits) {
  json.Member("Memory", limits.memory.bytes()).Member("MemorySwap", limits.memory.bytes());
  json.Member("CpuPeriod", kCpuPeriodMicroseconds)
      .Member("CpuQuota", static_cast<std::int64_t>(limits.cpu_cores * kCpuPeriodMicroseconds));
  json.Member("PidsLimit", limits.processes + 1);  // With the agent.
  json.Member("ShmSize", limits.disk.bytes()).Member("OomScoreAdj", 1000);
  json.Key("Tmpfs").BeginObject().Member(
      "/sandbox", fmt::format("exec,mode=755,uid={0},gid={0},size={1},nr_inodes={2}", kFirstGuestId,
                              limits.disk.bytes(), limits.disk.bytes() / kDiskBytesPerInode));
  json.EndObject();
  // A limit of 1, unlike 0, also stops a dump from being piped to a program on the host.
  json.Member("Ulimits", Json::FromTrustedText(R"([{"Name":"core","Soft":1,"Hard":1}])"));
}

}  // namespace

Result<> DockerEngine::Prepare() {
  endpoint_ = TRY(DockerEndpoint::From(options_.host));
  DockerApi api(endpoint_);
  const std::string version = TRY(api.Call({.url = "/version"}))["ApiVersion"].String();
  const int minor = ParseNumber<int>(version.substr(version.find('.') + 1)).value_or(0);
  if (minor < kOldestApi)
    return Fail(fmt::format("{} is not Docker 20.10 or later", endpoint_.host));
  endpoint_.url += fmt::format("/v1.{}", std::min(minor, kNewestApi));
  TRY(CheckAbilities(api));
  image_ = TRY(WithGuestLayer(image_.path));
  TRY(EnsureImage(api));
  return RemoveOrphans(api);
}

// It would otherwise drop those limits with no more than a warning.
Result<> DockerEngine::CheckAbilities(DockerApi& api) const {
  const Json info = TRY(api.Call({.url = "/info"}));
  for (const auto& [ability, what] :
       {std::pair{"MemoryLimit", "memory"}, {"PidsLimit", "processes"}, {"CpuCfsQuota", "CPU"}}) {
    if (info[ability].text() != "true")
      return Fail(
          fmt::format("Docker at {} cannot limit {}; see `docker info`", endpoint_.host, what));
  }
  if (options_.runtime.empty() || !info["Runtimes"][options_.runtime].is(Json::Kind::kNull) ||
      options_.runtime.starts_with("io.containerd.")) {
    return {};
  }
  return Fail(fmt::format("Docker has no runtime {} (docker.runtime)", Quoted(options_.runtime)));
}

Result<> DockerEngine::EnsureImage(DockerApi& api) {
  const std::scoped_lock lock(loading_);
  const ClientRequest look{.url = fmt::format("/images/{}/json", image_.Tag())};
  const Result<Json> found = api.Call(look);
  if (found) return {};
  if (found.error().kind != ErrorKind::kNotFound) TRY(found);
  Pipe pipe = TRY(MakePipe());
  bool was_refused = false;
  std::future<Result<>> written = std::async(std::launch::async, [&] {
    const UniqueFd output = std::move(pipe.write);
    return WriteImageArchive(image_, [&](std::string_view bytes) {
      Result<> sent = WriteAll(output.get(), bytes, "to Docker");
      was_refused = !sent;
      return sent;
    });
  });
  const Result<Json> loaded =
      api.Call({.method = "POST", .url = "/images/load?quiet=1", .file = pipe.read.get()});
  pipe.read = {};
  if (const Result<> whole = written.get(); !was_refused) TRY(whole);
  // A failure comes with the status 200.
  if (const Json answer = TRY(loaded); !api.Call(look))
    return Fail(fmt::format("Docker cannot load the image: {:.500}", answer.text()));
  return {};
}

Result<> DockerEngine::RemoveOrphans(DockerApi& api) {
  const std::string ours = fmt::format(R"({{"label":["{}={}"]}})", kOwnerLabel, owner_);
  const Json orphans =
      TRY(api.Call({.url = "/containers/json?all=1&filters=" + PercentEncode(ours)}));
  for (auto items = orphans.Items(); const auto orphan = items.Next();)
    TRY(Remove(orphan->value["Id"].String()));
  return {};
}

std::string DockerEngine::Specification() const {
  JsonWriter json;
  json.BeginObject().Member("Image", image_.Tag()).Member("Hostname", "sandbox");
  json.Key("Entrypoint").Array(std::array<std::string_view, 2>{kAgentPath, kRunArgument});
  json.Member("User", fmt::format("{0}:{0}", kFirstGuestId));
  // So that it ends with its channel, even if nobody is left to remove it.
  json.Member("OpenStdin", true).Member("StdinOnce", true);
  json.Key("Labels").BeginObject().Member(kOwnerLabel, owner_).EndObject();
  json.Key("HostConfig").BeginObject().Member("Runtime", options_.runtime);
  WriteConfinement(json);
  WriteRunLimits(json, limits_);
  return json.EndObject().EndObject().Take();
}

Result<> DockerEngine::Create(DockerApi& api, const std::string& name) {
  const ClientRequest request{
      .method = "POST", .url = "/containers/create?name=" + name, .body = Specification()};
  Result<Json> made = api.Call(request);
  if (!made && made.error().kind == ErrorKind::kNotFound) {
    TRY(EnsureImage(api));
    made = api.Call(request);
  }
  TRY(made);
  return {};
}

Epitaph DockerEngine::Host(const std::string& name, int daemon) {
  using enum Epitaph::Cause;
  const std::string route = "/containers/" + name;
  DockerApi api(endpoint_);
  starting_.acquire();
  std::unique_ptr<DockerEngine, void (*)(DockerEngine*)> turn(
      this, [](DockerEngine* self) { self->starting_.release(); });
  const auto start = [&]() -> Result<> {
    TRY(api.Call({.method = "POST", .url = route + "/start"}));
    turn.reset();
    return {};
  };
  const auto host = [&]() -> Result<Epitaph> {
    if (HasLeft(daemon)) return Epitaph();
    TRY(Create(api, name));
    const std::string errors = TRY(DockerApi(endpoint_).Attach(name, daemon, start));
    if (HasLeft(daemon)) return Epitaph();
    const Result<Json> found = api.Call({.url = route + "/json"});
    if (!found && found.error().kind == ErrorKind::kNotFound)
      return EpitaphOf(kEnded, "it was removed");
    const Json state = TRY(found)["State"];
    return EpitaphOf(state["OOMKilled"].text() == "true" ? kOutOfMemory : kEnded,
                     fmt::format("it ended with {} {}", state["ExitCode"].text(), errors));
  };
  const Result<Epitaph> epitaph = host();
  return epitaph ? *epitaph : EpitaphOf(kEngineFailed, epitaph.error().message);
}

Result<> DockerEngine::Remove(const std::string& name) {
  const Result<Json> removed = DockerApi(endpoint_).Call(
      {.method = "DELETE", .url = fmt::format("/containers/{}?force=1&v=1", name)});
  // With a conflict, it is being removed already.
  if (!removed && removed.error().kind == ErrorKind::kUnavailable) TRY(removed);
  return {};
}

}  // namespace sandlot
