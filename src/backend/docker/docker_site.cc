#include "backend/docker/docker_site.h"

#include <fmt/core.h>

#include "backend/container/guest_image.h"
#include "base/text.h"
#include "channel/container.h"

namespace sandlot {
namespace {

constexpr int kOldestApi = 41;  // Of 1.x. Newer engines drop old versions, so we follow up to this:
constexpr int kNewestApi = 44;
constexpr std::int64_t kCpuPeriodMicroseconds = 100'000;

// The engine's log would keep all that crosses the channel. A core limit of 1, unlike 0, also stops
// a dump from being piped to a program on the host.
constexpr std::string_view kConfinement = R"({
  "NetworkMode": "none", "IpcMode": "private", "CapDrop": ["ALL"], "Init": false,
  "SecurityOpt": ["no-new-privileges"], "ExtraHosts": ["sandbox:127.0.0.1"],
  "LogConfig": {"Type": "none"}, "Ulimits": [{"Name": "core", "Soft": 1, "Hard": 1}]})";

}  // namespace

Result<> DockerSite::Prepare(const std::string& image) {
  endpoint_ = TRY(DockerEndpoint::From(options_.host));
  DockerApi api = Api();
  const std::string version = TRY(api.Call({.url = "/version"}))["ApiVersion"].String();
  const int minor = ParseNumber<int>(version.substr(version.find('.') + 1)).value_or(0);
  if (minor < kOldestApi)
    return Fail(fmt::format("{} is not Docker 20.10 or later", endpoint_.host));
  endpoint_.url += fmt::format("/v1.{}", std::min(minor, kNewestApi));
  TRY(CheckAbilities(api));
  return EnsureImage(api, image);
}

// It would otherwise drop those limits with no more than a warning.
Result<> DockerSite::CheckAbilities(DockerApi& api) const {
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

Result<std::string> DockerSite::TagOf(const std::string& image) {
  const std::scoped_lock lock(tagging_);
  if (!tags_.contains(image)) tags_.emplace(image, TRY(WithGuestLayer(image, Tmp::kLink)).Tag());
  return tags_.at(image);
}

Result<> DockerSite::EnsureImage(DockerApi& api, const std::string& image) {
  const std::scoped_lock lock(loading_);
  const ClientRequest look{.url = fmt::format("/images/{}/json", TRY(TagOf(image)))};
  if (const Result<Json> found = api.Call(look); !Is(found, ErrorKind::kNotFound)) {
    TRY(found);
    return {};
  }
  const ImageExport whole = TRY(WithGuestLayer(image, Tmp::kLink));
  const Json answer = TRY(api.Call(
      {.method = "POST", .url = "/images/load?quiet=1", .produce = [&](const ByteSink& sink) {
         return WriteImageArchive(whole, sink);
       }}));
  // A failure comes with the status 200.
  if (!api.Call(look))
    return Fail(fmt::format("Docker cannot load the image: {:.500}", answer.text()));
  return {};
}

Result<> DockerSite::Create(DockerApi& api, const Container& container) {
  JsonWriter json;
  json.BeginObject().Member("Image", TRY(TagOf(container.image))).Member("Hostname", "sandbox");
  json.Key("Entrypoint").Array(std::array<std::string_view, 2>{kAgentPath, container.job});
  json.Member("User", fmt::format("{0}:{0}", container.user))
      .Key("Labels")
      .Object(container.labels);
  json.Member("OpenStdin", true).Member("StdinOnce", true);
  json.Key("HostConfig").BeginObject().Member("Runtime", options_.runtime);
  json.Splice(Json::FromTrustedText(std::string(kConfinement))).Splice(container.host_config);
  const ClientRequest request{.method = "POST",
                              .url = "/containers/create?name=" + container.name,
                              .body = json.EndObject().EndObject().Take()};
  Result<Json> made = api.Call(request);
  if (Is(made, ErrorKind::kNotFound)) {
    TRY(EnsureImage(api, container.image));
    made = api.Call(request);
  }
  TRY(made);
  return {};
}

Result<> DockerSite::Remove(const std::string& name) const {
  return Api().CallIfThere(
      {.method = "DELETE", .url = fmt::format("/containers/{}?force=1&v=1", name)});
}

JsonWriter& DockerSite::WriteLimits(JsonWriter& json, const SlotLimits& limits) {
  json.Member("Memory", limits.memory.bytes()).Member("MemorySwap", limits.memory.bytes());
  json.Member("CpuPeriod", kCpuPeriodMicroseconds)
      .Member("CpuQuota", static_cast<std::int64_t>(limits.cpu_cores * kCpuPeriodMicroseconds));
  return json.Member("PidsLimit", limits.processes);
}

std::string DockerSite::Filter(const Ownership::Labels& labels, const Json& others) {
  JsonWriter json;
  json.BeginObject().Splice(others).Key("label").BeginArray();
  for (const auto& [name, value] : labels) json.Value(fmt::format("{}={}", name, value));
  return "filters=" + PercentEncode(json.EndArray().EndObject().Take());
}

}  // namespace sandlot
