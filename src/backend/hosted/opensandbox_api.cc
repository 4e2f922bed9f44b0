#include "backend/hosted/opensandbox_api.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

constexpr const char* kOpenSandboxName = "OpenSandbox";
constexpr std::uint16_t kPortOfExecd = 44772;
constexpr std::uint16_t kPortOfEgress = 18080;

bool HasEnded(const Json& status) {
  const std::string state = status["state"].String();
  return status.is(Json::Kind::kNull) || state == "Terminated" || state == "Failed";
}

std::unexpected<Error> CannotSeal(const Error& why) {
  return Fail(why.message + "; the operator can set opensandbox.accept_unenforced_network",
              ErrorKind::kUnsupported);
}

std::string CreationOf(const OpenSandboxApi::Plan& plan, const Ownership::Labels& labels,
                       Seconds lease) {
  JsonWriter json;
  json.BeginObject().Key("image").BeginObject().Member("uri", plan.image).EndObject();
  json.Key("entrypoint").Array(std::array{"tail", "-f", "/dev/null"});
  json.Member("timeout", std::lround(lease.count())).Key("metadata").Object(labels);
  json.Key("resourceLimits").BeginObject().Member("cpu", QuantityText(plan.cpu_cores));
  json.Member("memory", QuantityText(plan.memory)).EndObject();
  if (plan.is_sealed)
    json.Member("networkPolicy", Json::FromTrustedText(R"({"defaultAction":"deny","egress":[]})"));
  json.Key("volumes").BeginArray().BeginObject().Member("name", "workspace");
  json.Member("mountPath", kVolumePath).Key("pvc").BeginObject().Member("claimName", plan.claim);
  json.Member("createIfNotExists", plan.new_claim != MiB());
  if (plan.new_claim != MiB()) json.Member("storage", QuantityText(plan.new_claim));
  return json.EndObject().EndObject().EndArray().EndObject().Take();
}

}  // namespace

OpenSandboxApi::OpenSandboxApi(const ProviderOptions& options, Ownership::Labels labels)
    : api_(kOpenSandboxName, options, {"OPEN-SANDBOX-API-KEY", options.key}),
      labels_(std::move(labels)) {}

Result<std::string> OpenSandboxApi::IdIn(const Json& sandbox) const {
  std::string id = sandbox["id"].String();
  if (!IsPlainName(id, "-_", 128)) return api_.Failure("gives a sandbox no usable id", id);
  return id;
}

// A disk has one sandbox, or after a fault a few, so one page has them all.
Result<Names> OpenSandboxApi::List() {
  std::string filter;
  for (const auto& [name, value] : labels_)
    filter += fmt::format("{}{}={}", filter.empty() ? "" : "&", name, value);
  const Json items =
      TRY(api_.Call({.url = "/v1/sandboxes?pageSize=200&metadata=" + PercentEncode(filter)}))
          .json["items"];
  if (!items.is(Json::Kind::kArray)) return api_.Failure("gives no list of sandboxes");
  Names ids;
  for (auto cursor = items.Items(); const auto item = cursor.Next();) {
    // They are about to be deleted, so the server's filter is not taken on trust.
    const Json metadata = item->value["metadata"];
    const auto is_there = [&](const auto& label) {
      return metadata[label.first].String() == label.second;
    };
    if (std::ranges::all_of(labels_, is_there)) ids.push_back(TRY(IdIn(item->value)));
  }
  return ids;
}

Result<Json> OpenSandboxApi::StatusOf(const std::string& id) {
  const ProviderReply reply = TRY(api_.Send({.url = "/v1/sandboxes/" + id}));
  if (reply.status == 404) return Json();
  if (!reply.ok() || !reply.json["status"].is(Json::Kind::kObject)) return api_.Refusal(reply);
  return reply.json["status"];
}

Result<> OpenSandboxApi::DeleteAll() {
  const Names ids = TRY(List());
  for (const std::string& id : ids) {
    const ProviderReply reply = TRY(api_.Send({.method = "DELETE", .url = "/v1/sandboxes/" + id}));
    // A conflict is with an earlier try.
    if (!reply.ok() && reply.status != 404 && reply.status != 409) return api_.Refusal(reply);
    TRY(api_.Await("deleted a sandbox",
                   [&]() -> Result<bool> { return HasEnded(TRY(StatusOf(id))); }));
  }
  return {};
}

// The server chooses the id, so a request that may have arrived is looked for before it is
// repeated.
Result<std::string> OpenSandboxApi::Submit(const Plan& plan) {
  const ProviderOptions& options = api_.options();
  for (Retries retries(options.retry_time);;) {
    // On a connection that has been used before, libcurl would repeat it by itself.
    ProviderApi fresh(kOpenSandboxName, options, api_.credential());
    const Result<ProviderReply> reply =
        fresh.SendOnce({.method = "POST",
                        .url = "/v1/sandboxes",
                        .body = CreationOf(plan, labels_, options.lease),
                        .timeout = options.start_time});
    if (reply && reply->ok()) return IdIn(reply->json);
    const Error failure = reply ? api_.Refusal(*reply).error() : reply.error();
    if (reply && reply->json["code"].String() == "VOLUME::PVC_NOT_FOUND")
      return Fail("its disk is missing: the volume " + plan.claim, ErrorKind::kNotFound);
    if (reply && reply->status == 400 && plan.is_sealed &&
        (failure.message.contains("networkPolicy") || failure.message.contains("egress")))
      return CannotSeal(failure);
    if ((reply && !reply->may_pass()) || !retries.Wait(reply ? reply->retry_after : Seconds()))
      return std::unexpected(failure);
    if (const Names made = TRY(List()); !made.empty()) return made.front();
  }
}

Result<> OpenSandboxApi::Create(const Plan& plan) {
  TRY(DeleteAll());
  id_ = TRY(Submit(plan));
  TRY(api_.Await("started a sandbox", [this]() -> Result<bool> {
    const Json status = TRY(StatusOf(id_));
    if (HasEnded(status)) return api_.Failure("has lost a new sandbox", status["message"].String());
    return status["state"].String() == "Running";
  }));
  TRY(api_.Await("started execd", [this]() -> Result<bool> {
    return TRY(api_.Send({.url = ProxyPath(kPortOfExecd) + "/ping"})).status != 502;
  }));
  return plan.is_sealed ? CheckSealed() : Result<>();
}

// By default its sidecar only filters names, and lets through whatever is sent to an address.
Result<> OpenSandboxApi::CheckSealed() {
  ClientRequest request{.url = ProxyPath(kPortOfEgress) + "/policy"};
  const std::string route =
      fmt::format("/v1/sandboxes/{}/endpoints/{}?use_server_proxy=true", id_, kPortOfEgress);
  for (auto items = TRY(api_.Call({.url = route})).json["headers"].Items();
       const auto item = items.Next();) {
    if (IsPlainName(item->name, "-", 100) && IsHeaderText(item->value.String()))
      request.headers.emplace_back(item->name, item->value.String());
  }
  const Json found = TRY(api_.Call(request)).json;
  const std::string mode = found["enforcementMode"].String();
  if (found["policy"]["defaultAction"].String() == "deny" && (mode == "dns+nft" || mode == "proxy"))
    return {};
  return CannotSeal(
      api_.Failure("does not seal a sandbox's network, which takes its egress mode dns+nft",
                   found.text())
          .error());
}

Result<> OpenSandboxApi::Renew(const std::string& id) {
  const std::string time = FormatTime(Later(Now(), api_.options().lease));
  TRY(api_.Call({.method = "POST",
                 .url = fmt::format("/v1/sandboxes/{}/renew-expiration", id),
                 .body = fmt::format(R"({{"expiresAt":"{}"}})", time)}));
  return {};
}

// Not the address that the server names for it, since the key goes along.
std::string OpenSandboxApi::ProxyPath(std::uint16_t port) const {
  return fmt::format("/sandboxes/{}/proxy/{}", id_, port);
}

Result<> OpenSandboxApi::Upload(const std::string& path, const std::string& content) {
  const std::string boundary = RandomHex(16);
  const auto part = [&](std::string_view name, std::string_view type, std::string_view bytes) {
    return fmt::format(
        "--{0}\r\nContent-Disposition: form-data; name=\"{1}\"; filename=\"{1}\"\r\n"
        "Content-Type: application/{2}\r\n\r\n{3}\r\n",
        boundary, name, type, bytes);
  };
  TRY(api_.Call({.method = "POST",
                 .url = ProxyPath(kPortOfExecd) + "/files/upload",
                 .headers = {{"Content-Type", "multipart/form-data; boundary=" + boundary}},
                 .body = part("metadata", "json", fmt::format(R"({{"path":"{}"}})", path)) +
                         part("file", "octet-stream", content) + "--" + boundary + "--\r\n",
                 .timeout = api_.options().start_time}));
  return {};
}

auto OpenSandboxApi::Run(const std::string& script) -> Result<Outcome> {
  const std::string events =
      TRY(api_.Call(
              {.method = "POST",
               .url = ProxyPath(kPortOfExecd) + "/command",
               .body = JsonWriter().BeginObject().Member("command", script).EndObject().Take(),
               .timeout = api_.options().start_time}))
          .body;
  Outcome outcome;
  for (std::string_view line : Split(events, '\n')) {
    // The specification has this prefix, and execd does not.
    if (constexpr std::string_view kPrefix = "data:"; line.starts_with(kPrefix))
      line.remove_prefix(kPrefix.size());
    const Json event = ParseProvidersJson(std::string(line));
    const std::string type = event["type"].String();
    if (type == "stdout") outcome.output += event["text"].String() + "\n";
    if (type == "stderr") outcome.errors += event["text"].String() + "\n";
    if (type == "execution_complete") outcome.succeeded = true;
  }
  return outcome;
}

Result<ClientRequest> OpenSandboxApi::RequestTo(std::uint16_t port) {
  return ClientRequest{.url = api_.options().url + ProxyPath(port) + "/",
                       .headers = {api_.credential()}};
}

}  // namespace sandlot
