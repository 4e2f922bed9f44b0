#include "backend/kubernetes/pods.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "backend/container/guest_image.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Seconds kVerdictPatience{5};
constexpr int kKnocks = 8;
constexpr Milliseconds kKnockInterval{125};
constexpr std::string_view kPolicyName = "sandlot-sandboxes";

bool IsNull(const Json& value) { return value.is(Json::Kind::kNull); }

Json StateOfMain(const Json& pod) {
  return FirstElement(pod["status"]["containerStatuses"])["state"];
}

std::string ReasonIn(const Json& status) {
  return std::string(
      Trim(fmt::format("{} {}", status["reason"].String(), status["message"].String())));
}

// Empty unless the cluster has taken the pod away.
std::string WhyTaken(const Json& pod) {
  if (IsNull(pod)) return "its pod was deleted";
  if (const Json disruption = ConditionOf(pod, "DisruptionTarget");
      disruption["status"].String() == "True")
    return "its pod was evicted: " + ReasonIn(disruption);
  if (!IsNull(pod["status"]["reason"]))
    return "its pod was evicted or refused: " + ReasonIn(pod["status"]);
  return IsNull(pod["metadata"]["deletionTimestamp"]) ? "" : "its pod was deleted";
}

// Empty for as long as it may yet start.
std::string WhyItCannotStart(const Json& pod) {
  if (std::string taken = WhyTaken(pod); !taken.empty()) return taken;
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    const Json state = FirstElement(pod["status"][list])["state"];
    const std::string reason = state["waiting"]["reason"].String();
    if (reason.contains("Image"))
      return fmt::format("its image cannot be pulled (see `sandlot image export`): {}",
                         ReasonIn(state["waiting"]));
    if (reason.contains("Err")) return "its container cannot start: " + ReasonIn(state["waiting"]);
    if (const Json end = state["terminated"]; !IsNull(end) && end["exitCode"].text() != "0")
      return "its container cannot start: " + ReasonIn(end);
  }
  return IsNull(StateOfMain(pod)["terminated"]) ? "" : "its container has ended";
}

}  // namespace

std::string Pods::Selector(const Ownership::Labels& labels) {
  Names terms;
  for (const auto& [name, value] : labels) terms.push_back(fmt::format("{}={}", name, value));
  return "labelSelector=" + PercentEncode(fmt::format("{}", fmt::join(terms, ",")));
}

Result<> Pods::Prepare() {
  TRY(access_.Load(options_));
  KubeApi api = Api();
  if (!IsNull(TRY(api.Find(fmt::format("networkpolicies/{}", kPolicyName))))) return {};
  const Result<Json> made = api.Call(
      "POST", "networkpolicies",
      fmt::format(
          R"({{"metadata":{{"name":"{}"}},"spec":{{"policyTypes":["Ingress","Egress"],)"
          R"("podSelector":{{"matchExpressions":[{{"key":"{}","operator":"Exists"}}]}}}}}})",
          kPolicyName, kKindLabel));
  if (!made && !Is(made, ErrorKind::kConflict)) return Unavailable(made.error().message);
  return {};
}

Result<std::string> Pods::ReferenceOf(const std::string& image) {
  std::string name = options_.image.empty() ? std::string(kImageRepository) : options_.image;
  const std::size_t tag = name.find_first_of(":@", name.rfind('/') + 1);
  if (tag != name.npos && image == served_image_) return name;
  const std::scoped_lock lock(mutex_);
  if (!references_.contains(image))
    references_.emplace(
        image, name.substr(0, tag) + ":" + TRY(WithGuestLayer(image, Tmp::kDirectory)).version);
  return references_.at(image);
}

Result<> Pods::AwaitStart(KubeApi& api, const std::string& name, int daemon) const {
  const auto is_running = [](const Json& pod) { return !IsNull(StateOfMain(pod)["running"]); };
  const auto is_settled = [&](const Json& pod) {
    return is_running(pod) || !WhyItCannotStart(pod).empty();
  };
  const auto has_node = [](const Json& pod) {
    return IsNull(pod) || !IsNull(pod["spec"]["nodeName"]);
  };
  const auto start = Clock::now();
  // An autoscaler may yet add a node.
  const Json pod = TRY(api.AwaitPod(name, options_.start_time, daemon, [&](const Json& now) {
    return is_settled(now) || (!has_node(now) && Clock::now() - start >= options_.schedule_time);
  }));
  if (const std::string why = WhyItCannotStart(pod); !why.empty()) return Unavailable(why);
  if (is_running(pod)) return {};
  if (!has_node(pod)) {
    return Unavailable(
        fmt::format("no node has taken its pod in {:g} s (kubernetes.schedule_seconds): {}",
                    std::min(options_.schedule_time, options_.start_time).count(),
                    ReasonIn(ConditionOf(pod, "PodScheduled"))));
  }
  return Unavailable(fmt::format(
      "its pod has not started in {:g} s (kubernetes.start_seconds): {}; the events of {} say why",
      options_.start_time.count(), ReasonIn(StateOfMain(pod)["waiting"]), name));
}

Result<Epitaph> Pods::Host(const PodPlan& plan, int daemon, const std::function<void()>& on_up) {
  using enum Epitaph::Cause;
  KubeApi api = Api();
  TRY(api.Call("POST", "pods", TRY(PodManifest(options_, plan, TRY(ReferenceOf(plan.image))))));
  bool is_up = false;
  Result<std::string> errors;
  const auto enter = [&] {
    errors = api.Exec(plan.name, plan.job, daemon, [&] {
      is_up = true;
      on_up();
    });
  };
  // A container can be entered up to a second before its pod's status says so.
  for (int knock = 0; knock < kKnocks && plan.claim.empty() && !is_up && !IsHungUp(daemon);
       ++knock) {
    std::this_thread::sleep_for(knock == 0 ? 2 * kKnockInterval : kKnockInterval);
    enter();
  }
  if (!is_up) TRY(AwaitStart(api, plan.name, daemon));
  if (!is_up) enter();
  if (IsHungUp(daemon)) return Epitaph();
  const Json pod = TRY(
      api.AwaitPod(plan.name, errors ? kVerdictPatience : Seconds(), daemon, [](const Json& now) {
        return !WhyTaken(now).empty() || !IsNull(StateOfMain(now)["terminated"]);
      }));
  if (const std::string why = WhyTaken(pod); !why.empty()) return Unavailable(why);
  if (StateOfMain(pod)["terminated"]["reason"].String() == "OOMKilled")
    return Epitaph::Of(kOutOfMemory, "its container ran out of memory");
  return Epitaph::Of(kEnded, TRY(errors));
}

// Not by force, which would remove the name while the processes may still have the volume.
Result<> Pods::RemoveAndWait(const std::string& name) {
  KubeApi api = Api();
  const Result<Json> doomed = api.Call("DELETE", "pods/" + name);
  if (Is(doomed, ErrorKind::kNotFound)) return {};
  const std::string uid = TRY(doomed)["metadata"]["uid"].String();
  const auto is_gone = [&](const Json& pod) { return pod["metadata"]["uid"].String() != uid; };
  if (is_gone(TRY(api.AwaitPod(name, options_.start_time, -1, is_gone)))) return {};
  return Unavailable(fmt::format("the pod {} has not ended in {:g} s; its node may be down", name,
                                 options_.start_time.count()));
}

}  // namespace sandlot
