#include "flow/flow_progress.h"

#include <algorithm>

#include "base/expiry_clock.h"

namespace sandlot {
namespace {

constexpr Seconds kLookingPause{0.25};
constexpr Seconds kSignOfLife{5};       // It is written this often even if nothing has changed,
constexpr Seconds kLongestSilence{30};  // so after this its daemon must have died.

struct NodeProgress {
  std::string_view status = "waiting";
  std::uint32_t attempts = 0;
  std::string run_id;
};

Json DescribeNodes(const Flow& flow, const Dependencies& dependencies,
                   const std::vector<NodeProgress>& progress) {
  JsonWriter json;
  json.BeginArray();
  for (std::size_t node = 0; node < flow.nodes.size(); ++node) {
    const RunRequest& run = flow.nodes[node].run;
    json.BeginObject().Member("id", run.node_id).Member("language", NameOf(run.language));
    json.Key("depends_on").BeginArray();
    for (const std::size_t needed : dependencies[node]) json.Value(flow.nodes[needed].run.node_id);
    const auto& [status, attempts, run_id] = progress[node];
    json.EndArray().Member("status", status).Member("attempts", attempts);
    if (!run_id.empty()) json.Member("run_id", run_id);
    json.EndObject();
  }
  return json.EndArray().TakeJson();
}

bool IsOver(const Json& node) {
  const std::string status = node["status"].String();
  return status == "ok" || status == "error" || status == "skipped";
}

// What was under way has failed, and the rest will never start.
Json CutOff(const Json& nodes) {
  JsonWriter json;
  json.BeginArray();
  for (auto items = nodes.Items(); const auto item = items.Next();) {
    const Json& node = item->value;
    json.BeginObject();
    for (auto members = node.Items(); const auto member = members.Next();) {
      if (member->name != "status" || IsOver(node)) {
        json.Member(member->name, member->value);
      } else {
        json.Member("status", node["attempts"].text() == "0" ? "skipped" : "error");
      }
    }
    json.EndObject();
  }
  return json.EndArray().TakeJson();
}

std::string_view StatusOfAll(const Json& nodes) {
  bool has_failed = false;
  for (auto items = nodes.Items(); const auto item = items.Next();) {
    if (!IsOver(item->value)) return "running";
    has_failed = has_failed || item->value["status"].String() != "ok";
  }
  return has_failed ? "error" : "ok";
}

}  // namespace

Result<> FlowProgress::Begin(const Storage& storage, const Flow& flow,
                             const Dependencies& dependencies) {
  const std::vector<NodeProgress> waiting(flow.nodes.size());
  TRY(storage.variables().Renew(flow.execution));
  return storage.variables().PutFlow(flow.execution,
                                     {DescribeNodes(flow, dependencies, waiting), Now()});
}

Result<Json> FlowProgress::Find(const Storage& storage, const ExecutionKey& execution) {
  const Variables::FlowState state = TRY(storage.variables().GetFlow(execution));
  const bool is_silent = NowForExpiry(kLongestSilence) > Later(state.seen_at, kLongestSilence);
  const Json nodes = is_silent ? CutOff(state.nodes) : state.nodes;
  JsonWriter json;
  json.BeginObject().Member("execution_id", execution.id).Member("status", StatusOfAll(nodes));
  return json.Member("nodes", nodes).EndObject().TakeJson();
}

FlowProgress::FlowProgress(RunService& runs, const Flow& flow, Dependencies dependencies,
                           const FlowReport& report)
    : runs_(runs),
      flow_(flow),
      dependencies_(std::move(dependencies)),
      report_(report),
      is_settled_(flow.nodes.size()),
      timer_(runs.loop()) {
  WriteSoon();
}

FlowProgress::~FlowProgress() {
  if (is_finished_) return;
  runs_.storage().workers().Post([write = Writing(CutOff(Describe()))] { std::ignore = write(); });
}

void FlowProgress::Finish(Callback done) {
  is_finished_ = true;
  timer_.Cancel();
  writing_ = runs_.storage().workers().Run(
      Writing(Describe()), [done = std::move(done)](const Result<>&) mutable { done(); });
}

void FlowProgress::WriteSoon() {
  timer_.Start(kLookingPause, [this] {
    Json nodes = Describe();
    if (nodes.text() == written_.text() && std::chrono::abs(Now() - written_at_) < kSignOfLife)
      return WriteSoon();
    writing_ = runs_.storage().workers().Run(Writing(std::move(nodes)),
                                             [this](const Result<>&) { WriteSoon(); });
  });
}

Json FlowProgress::Describe() const {
  std::map<std::string, RunRecord> going;
  for (RunRecord& record :
       runs_.LiveRecords({.project = flow_.execution.project, .execution = flow_.execution.id}))
    going[record.node] = record;
  std::vector<NodeProgress> progress(report_.nodes.size());
  for (std::size_t i = 0; i < progress.size(); ++i) {
    const NodeReport& report = report_.nodes[i];
    NodeProgress& node = progress[i];
    node.attempts = report.attempts;
    if (report.last_run) node.run_id = report.last_run->id;
    if (is_settled_[i]) {
      node.status = "skipped";
      if (report.last_run) node.status = report.last_run->outcome ? "ok" : "error";
    } else if (const auto run = going.find(report.id); run != going.end()) {
      node = {run->second.status, report.attempts + 1, run->second.id};
    }
  }
  return DescribeNodes(flow_, dependencies_, progress);
}

std::function<Result<>()> FlowProgress::Writing(Json nodes) {
  written_ = std::move(nodes);
  written_at_ = Now();
  return [&storage = runs_.storage(), execution = flow_.execution,
          state = Variables::FlowState{written_, written_at_}] {
    return storage.variables().PutFlow(execution, state);
  };
}

}  // namespace sandlot
