#include <fmt/core.h>

#include <cmath>

#include "backend/kubernetes/pods.h"
#include "base/text.h"
#include "channel/agent.h"
#include "channel/container.h"
#include "channel/spawn.h"

namespace sandlot {
namespace {

constexpr std::string_view kVolumeName = "volume";
constexpr std::string_view kWholeVolume = "/volume";

// It is told nothing of the cluster. A volume whose top has our group is not walked and changed.
constexpr std::string_view kRestrictedPod = R"({
  "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "hostname": "sandbox",
  "automountServiceAccountToken": false, "enableServiceLinks": false,
  "dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]},
  "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["sandbox"]}],
  "securityContext": {
    "runAsNonRoot": true, "runAsUser": 10001, "runAsGroup": 10001, "fsGroup": 10001,
    "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"}}})";
static_assert(kFirstGuestId == 10001);

// As kubectl writes a taint.
Result<> WriteToleration(JsonWriter& json, std::string_view text) {
  const std::string_view taint = text.substr(0, text.find(':'));
  const std::string_view key = taint.substr(0, taint.find('='));
  json.BeginObject().Member("key", key).Member("operator", key == taint ? "Exists" : "Equal");
  if (key != taint) json.Member("value", taint.substr(key.size() + 1));
  bool is_known = taint == text;
  for (const std::string_view effect : {"NoSchedule", "PreferNoSchedule", "NoExecute"}) {
    if (is_known || AsciiLower(text.substr(taint.size() + 1)) != AsciiLower(effect)) continue;
    json.Member("effect", effect);
    is_known = true;
  }
  json.EndObject();
  if (is_known && !key.empty()) return {};
  return Fail(
      fmt::format("kubernetes.tolerations has {}, which is not KEY[=VALUE][:NoSchedule, "
                  ":PreferNoSchedule or :NoExecute]",
                  Quoted(text)));
}

void WriteResources(JsonWriter& json, const PodPlan& plan, double overcommit,
                    double cpu_overcommit) {
  const auto part = [overcommit](MiB whole) {
    return fmt::format("{:.0f}Mi", std::ceil(static_cast<double>(whole.count) / overcommit));
  };
  json.BeginObject().Member("memory", part(plan.limits.memory));
  json.Member("cpu",
              fmt::format("{:.0f}m", std::ceil(plan.limits.cpu_cores * 1000 / cpu_overcommit)));
  if (plan.root_layer != MiB()) json.Member("ephemeral-storage", part(plan.root_layer));
  json.EndObject();
}

// Leaves the object open.
JsonWriter& BeginContainer(JsonWriter& json, const KubernetesOptions& options, const PodPlan& plan,
                           const std::string& reference) {
  json.BeginObject().Member("image", reference).Member("imagePullPolicy", "IfNotPresent");
  json.Member("terminationMessagePolicy", "FallbackToLogsOnError");
  json.Key("securityContext").BeginObject().Member("allowPrivilegeEscalation", false);
  json.Member("readOnlyRootFilesystem", plan.root_layer == MiB());
  json.Member("capabilities", Json::FromTrustedText(R"({"drop":["ALL"]})")).EndObject();
  WriteResources(json.Key("resources").BeginObject().Key("limits"), plan, 1, 1);
  WriteResources(json.Key("requests"), plan, options.overcommit, options.cpu_overcommit);
  return json.EndObject();
}

// Leaves the array open.
JsonWriter& BeginWith(JsonWriter& json, const Json& array) {
  json.BeginArray();
  for (auto items = array.Items(); const auto item = items.Next();) json.Value(item->value);
  return json;
}

}  // namespace

Result<Json> KubernetesOptions::Placement() const {
  JsonWriter json;
  json.BeginObject().Key("nodeSelector").BeginObject();
  for (const std::string& label : node_selector) {
    const std::size_t equals = label.find('=');
    if (equals == label.npos || equals == 0)
      return Fail(
          fmt::format("kubernetes.node_selector has {}, which is not KEY=VALUE", Quoted(label)));
    json.Member(label.substr(0, equals), label.substr(equals + 1));
  }
  json.EndObject().Key("tolerations").BeginArray();
  for (const std::string& toleration : tolerations) TRY(WriteToleration(json, toleration));
  json.EndArray().Key("imagePullSecrets").BeginArray();
  for (const std::string& secret : pull_secrets)
    json.BeginObject().Member("name", secret).EndObject();
  json.EndArray();
  if (!runtime_class.empty()) json.Member("runtimeClassName", runtime_class);
  return json.EndObject().TakeJson();
}

Result<std::string> PodManifest(const KubernetesOptions& options, const PodPlan& plan,
                                const std::string& reference) {
  using Words = std::vector<std::string_view>;
  using Members = std::map<std::string_view, std::string_view>;
  const bool has_claim = !plan.claim.empty();
  JsonWriter json;
  json.BeginObject().Member("apiVersion", "v1").Member("kind", "Pod");
  json.Key("metadata")
      .BeginObject()
      .Member("name", plan.name)
      .Key("labels")
      .Object(plan.labels)
      .EndObject();
  json.Key("spec")
      .BeginObject()
      .Splice(Json::FromTrustedText(std::string(kRestrictedPod)))
      .Splice(TRY(options.Placement()));

  BeginWith(json.Key("volumes"), plan.volumes);
  if (has_claim) {
    json.BeginObject().Member("name", kVolumeName).Key("persistentVolumeClaim");
    json.Object(Members{{"claimName", plan.claim}}).EndObject();
  }
  json.EndArray();

  // The top of a volume is root's and may hold lost+found, and git trusts only its user's own.
  if (has_claim) {
    BeginContainer(json.Key("initContainers").BeginArray(), options, plan, reference)
        .Member("name", "lay-out");
    json.Key("command")
        .Array(Words{kAgentPath, kLayOutArgument, kWholeVolume})
        .Key("volumeMounts")
        .BeginArray();
    json.Object(Members{{"name", kVolumeName}, {"mountPath", kWholeVolume}})
        .EndArray()
        .EndObject()
        .EndArray();
  }

  BeginContainer(json.Key("containers").BeginArray(), options, plan, reference)
      .Member("name", kMainContainer);
  json.Key("command").Array(Words{kAgentPath, kInitArgument});
  BeginWith(json.Key("volumeMounts"), plan.mounts);
  if (has_claim)
    json.Object(
        Members{{"name", kVolumeName}, {"mountPath", kVolumePath}, {"subPath", kVolumeFolder}});
  return json.EndArray().EndObject().EndArray().EndObject().EndObject().Take();
}

}  // namespace sandlot
