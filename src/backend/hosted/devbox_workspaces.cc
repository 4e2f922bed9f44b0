// A disk is a devbox, which is paused while the workspace is stopped. We choose its name, so every
// request may be repeated.

#include <fmt/core.h>

#include "backend/hosted/hosted_engine.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

constexpr std::string_view kDevboxRoot = "/api/v1/devbox";
constexpr std::string_view kGatewayMark = "-gateway.";
constexpr int kDevboxCommandSeconds = 50;

bool IsAtRest(std::string_view phase) {
  return phase == "Paused" || phase == "Stopped" || phase == "Shutdown";
}

class Devbox final : public Foothold {
 public:
  Devbox(const ProviderOptions& options, std::string name)
      : api_("Devbox", options, {"Authorization", "Bearer " + options.key}),
        name_(std::move(name)) {}

  // Null if there is none. A 404 without the envelope is some other server's.
  Result<Json> Info() {
    const ProviderReply reply = TRY(Send({}));
    if (IsAbsent(reply)) return Json();
    if (!reply.ok() || reply.json["data"]["name"].String() != name_) return api_.Refusal(reply);
    return reply.json["data"];
  }

  Result<> Create(const WorkspaceEngine::Machine& machine) {
    if (!TRY(Info()).is(Json::Kind::kNull)) return {};
    JsonWriter json;
    json.BeginObject().Member("name", name_).Member("upstreamID", name_);
    if (const std::string image = ReferenceOf(machine); !image.empty()) json.Member("image", image);
    json.Member("cpu", QuantityText(machine.limits.cpu_cores));
    json.Member("memory", QuantityText(machine.limits.memory));
    json.Member("storageLimit", QuantityText(machine.disk_size));
    // The API's only way to name the work directory.
    json.Key("env").BeginObject().Member("CODEX_GATEWAY_CWD", kVolumePath).EndObject();
    const ProviderReply reply =
        TRY(SendTo(kDevboxRoot, {.method = "POST", .body = json.EndObject().Take()}));
    // A repeat may be refused because the first has arrived.
    if (reply.ok() || !TRY(Info()).is(Json::Kind::kNull)) return {};
    return api_.Refusal(reply);
  }

  // Fails with kNotFound if there is none.
  Result<> Resume() {
    bool has_asked = false;
    return api_.Await("started a devbox", [&]() -> Result<bool> {
      const Json info = TRY(Info());
      if (info.is(Json::Kind::kNull) || !info["deletionTimestamp"].String().empty())
        return Fail("its disk is missing: the devbox " + name_, ErrorKind::kNotFound);
      const std::string phase = info["state"]["phase"].String();
      if (phase == "Running") return true;
      if (phase == "Error" && has_asked) return api_.Failure("cannot start the devbox " + name_);
      if (phase != "Pending" && !std::exchange(has_asked, true)) TRY(Order("POST", "/resume"));
      return false;
    });
  }

  Result<> Pause() {
    TRY(Order("POST", "/pause"));
    return api_.Await("paused a devbox", [this]() -> Result<bool> {
      const Json info = TRY(Info());
      const std::string phase = info["state"]["phase"].String();
      // One that has failed runs nothing, and must not keep its workspace from being deleted.
      return info.is(Json::Kind::kNull) || IsAtRest(phase) || phase == "Error";
    });
  }

  Result<> Delete() {
    TRY(Order("DELETE", ""));
    return api_.Await("deleted a devbox",
                      [this]() -> Result<bool> { return TRY(Info()).is(Json::Kind::kNull); });
  }

  Result<> Upload(const std::string& path, const std::string& content) override {
    const ProviderReply reply = TRY(Send({.method = "POST",
                                          .url = "/files/upload?path=" + PercentEncode(path),
                                          .headers = {{"Content-Type", "application/octet-stream"}},
                                          .body = content,
                                          .timeout = api_.options().start_time}));
    if (!reply.ok()) return api_.Refusal(reply);
    return {};
  }

  Result<Outcome> Run(const std::string& script) override {
    JsonWriter json;
    json.BeginObject().Key("command").Array(std::array<std::string_view, 3>{"sh", "-c", script});
    const std::string body =
        json.Member("timeoutSeconds", kDevboxCommandSeconds).EndObject().Take();
    Json data;
    // It is called running before it takes commands.
    TRY(api_.Await("run a command", [&]() -> Result<bool> {
      const ProviderReply reply = TRY(Send({.method = "POST", .url = "/exec", .body = body}));
      data = reply.json["data"];
      if (data.is(Json::Kind::kObject)) return true;
      const std::string message = reply.json["message"].String();
      if (message.contains("pod is not running") || message.contains("exec command timeout"))
        return false;
      return api_.Refusal(reply);
    }));
    return Outcome{data["exitCode"].text() == "0", data["stdout"].String(),
                   data["stderr"].String()};
  }

  // The provider names this host, so it does not get the key.
  Result<ClientRequest> RequestTo(std::uint16_t port) override {
    const Json gateway = TRY(Info())["gateway"];
    const std::string url = gateway["url"].String();
    const std::vector<std::string_view> parts = Split(url, '/');  // Scheme, host, path.
    const std::size_t mark = parts.size() < 2 ? url.npos : parts[1].find(kGatewayMark);
    if (mark == url.npos) return api_.Failure("names no gateway to its devbox", url);
    std::string id = gateway["uniqueID"].String();
    if (id.empty() && parts.size() > 2) id = parts.back();
    const std::string host =
        fmt::format("devbox-{}-{}.{}", id, port, parts[1].substr(mark + kGatewayMark.size()));
    const bool is_secure_enough =
        parts[0] == "https:" || (parts[0] == "http:" && api_.options().url.starts_with("http:"));
    const std::string& chosen = api_.options().gateway_url;
    if (!IsPlainName(id, "-", 63) || !IsPlainName(host, "-.:", 260) ||
        (chosen.empty() && !is_secure_enough))
      return api_.Failure("names a gateway that cannot be used", url);
    if (chosen.empty() && host.ends_with(".invalid"))
      return api_.Failure("names a gateway that has no address; set devbox.gateway_url");
    ClientRequest request{
        .url = (chosen.empty() ? fmt::format("{}//{}", parts[0], host) : chosen) + "/",
        .headers = {{"Host", host}}};
    if (const std::string token = gateway["token"].String(); IsHeaderText(token))
      request.headers.emplace_back("Authorization", "Bearer " + token);
    return request;
  }

  const ProviderApi& api() const { return api_; }

 private:
  static bool IsAbsent(const ProviderReply& reply) {
    return reply.json["code"].is(Json::Kind::kNumber) && !reply.ok() &&
           (reply.status == 404 ||
            AsciiLower(reply.json["message"].String()).contains("not found"));
  }

  Result<ProviderReply> Send(ClientRequest request) {
    return SendTo(fmt::format("{}/{}", kDevboxRoot, name_), std::move(request));
  }

  // The body's code goes over the status.
  Result<ProviderReply> SendTo(std::string_view route, ClientRequest request) {
    request.url.insert(0, route);
    for (Retries retries(api_.options().retry_time);;) {
      Result<ProviderReply> reply = api_.SendOnce(request);
      if (reply)
        reply->status = ParseNumber<unsigned>(reply->json["code"].text()).value_or(reply->status);
      if ((reply && (!reply->may_pass() || IsAbsent(*reply))) ||
          !retries.Wait(reply ? reply->retry_after : Seconds()))
        return reply;
    }
  }

  // What it has come to is for Info to say. A conflict is with an earlier try.
  Result<> Order(const std::string& method, const std::string& route) {
    const ProviderReply reply = TRY(Send({.method = method, .url = route}));
    if (!reply.ok() && !IsAbsent(reply) && reply.status != 409) return api_.Refusal(reply);
    return {};
  }

  ProviderApi api_;
  std::string name_;
};

class DevboxWorkspaces final : public HostedEngine {
 public:
  using HostedEngine::HostedEngine;

  Result<> MakeDisk(const Machine& machine) override {
    if (machine.image.empty()) return NoVolumes();
    return For(machine.disk).Create(machine);
  }

  Result<> RemoveDisk(const std::string& disk) override { return For(disk).Delete(); }
  Result<> Halt(const std::string& disk) override { return For(disk).Pause(); }

  // There is no list of devboxes, so this only shows that the server answers.
  Result<Names> ListDisks() override {
    TRY(For("none").Info());
    return Names();
  }

  Result<Epitaph> Host(const Machine& machine, int daemon,
                       const std::function<void()>& on_up) override {
    if (machine.volume != machine.disk) return NoVolumes();
    Devbox devbox = For(machine.disk);
    const Result<> resumed = devbox.Resume();
    if (Is(resumed, ErrorKind::kNotFound))
      return Epitaph::Of(Epitaph::Cause::kEnded, resumed.error().message);
    TRY(resumed);
    return HostAgent(devbox.api(), devbox, Root::kKept, daemon, on_up);
  }

 private:
  static std::unexpected<Error> NoVolumes() {
    return Fail("Devbox has no named volumes", ErrorKind::kUnsupported);
  }

  Devbox For(const std::string& disk) const { return {options(), ownership().NameOf(disk)}; }
};

}  // namespace

Provider DevboxProvider(const ProviderOptions& options, const Ownership& ownership) {
  WorkspaceCapabilities can = HostedCapabilities(options, NetworkControl::kNothingAccepted);
  can.persistent_root = true;
  can.resizes = can.named_volumes = false;
  return {std::make_unique<DevboxWorkspaces>(options, ownership), can};
}

}  // namespace sandlot
