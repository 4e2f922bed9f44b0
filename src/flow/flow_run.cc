#include "flow/flow_run.h"

#include <fmt/core.h>

#include <deque>

#include "base/text.h"
#include "flow/flow_progress.h"

namespace sandlot {
namespace {

constexpr Milliseconds kPauseWhenBusy{100};

bool MayPassNextTime(const RunFailure& failure) {
  using enum FailureKind;
  return failure.kind != kInvalidInput && failure.kind != kSyntax && failure.kind != kCancelled;
}

Result<Dependencies> CheckAndBegin(const Flow& flow, const RunLimits& limits,
                                   const Storage& storage) {
  Dependencies dependencies = TRY(CheckFlow(flow, limits, storage));
  TRY(storage.database().Transact([&]() -> Result<> {
    TRY(FlowProgress::Begin(storage, flow, dependencies));
    if (flow.inputs.is(Json::Kind::kNull)) return {};
    return storage.variables().Put(flow.execution, std::string(kFlowInputs), flow.inputs);
  }));
  return dependencies;
}

class FlowRun final : public Operation {
 public:
  FlowRun(RunService& runs, Flow flow, FlowDone done)
      : runs_(runs),
        flow_(std::make_shared<const Flow>(std::move(flow))),
        report_{.execution_id = flow_->execution.id},
        unsettled_(flow_->nodes.size()),
        done_(std::move(done)) {
    for (const FlowNode& node : flow_->nodes) {
      report_.nodes.push_back({.id = node.run.node_id});
      states_.emplace_back(runs.loop());
    }
    check_ = runs.storage().workers().Run(
        [flow = flow_, &runs] { return CheckAndBegin(*flow, runs.limits(), runs.storage()); },
        std::bind_front(&FlowRun::OnChecked, this));
  }

 private:
  struct State {
    explicit State(EventLoop& loop) : timer(loop) {}

    std::size_t waits_for = 0;
    std::vector<std::size_t> dependants;
    Timer timer;
    std::unique_ptr<Operation> run;
  };

  void OnChecked(const Result<Dependencies>& dependencies) {
    if (!dependencies) return std::exchange(done_, nullptr)(std::unexpected(dependencies.error()));
    progress_ = std::make_unique<FlowProgress>(runs_, *flow_, *dependencies, report_);
    for (std::size_t node = 0; node < states_.size(); ++node) {
      states_[node].waits_for = (*dependencies)[node].size();
      for (const std::size_t needed : (*dependencies)[node])
        states_[needed].dependants.push_back(node);
      if (states_[node].waits_for == 0) StartAfter({}, node);
    }
  }

  void StartAfter(Seconds delay, std::size_t node) {
    states_[node].timer.Start(delay, [this, node] { Start(node); });
  }

  void Start(std::size_t node) {
    RunRequest request = flow_->nodes[node].run;
    request.attempt = report_.nodes[node].attempts + 1;
    auto run = runs_.Submit(std::move(request), std::bind_front(&FlowRun::OnEnd, this, node));
    // All else that could be refused has been checked.
    if (!run) return StartAfter(kPauseWhenBusy, node);
    states_[node].run = *std::move(run);
  }

  void OnEnd(std::size_t node, Result<RunReport> ended) {
    states_[node].run.reset();
    NodeReport& report = report_.nodes[node];
    const RunReport& run = report.last_run.emplace(
        ended ? *std::move(ended)
              : RunReport{.outcome = std::unexpected(FailureOf(ended.error()))});
    const FlowNode& plan = flow_->nodes[node];
    if (++report.attempts <= plan.retries && !run.outcome && MayPassNextTime(run.outcome.error())) {
      return StartAfter(plan.retry_delay, node);
    }
    Settle(node, run.outcome ? "" : report.id);
    if (unsettled_ == 0)
      progress_->Finish([this] { std::exchange(done_, nullptr)(std::move(report_)); });
  }

  // `failed` is the node that failed, here or further up; empty if none did.
  void Settle(std::size_t node, const std::string& failed) {
    --unsettled_;
    progress_->NoteSettled(node);
    for (const std::size_t dependant : states_[node].dependants) {
      std::string& cause = report_.nodes[dependant].failed_dependency;
      if (!cause.empty()) continue;
      cause = failed;
      if (!cause.empty()) {
        Settle(dependant, failed);
      } else if (--states_[dependant].waits_for == 0) {
        StartAfter({}, dependant);
      }
    }
  }

  RunService& runs_;
  std::shared_ptr<const Flow> flow_;  // Shared with a worker.
  FlowReport report_;
  std::size_t unsettled_;
  FlowDone done_;
  std::deque<State> states_;
  std::unique_ptr<Operation> check_;
  std::unique_ptr<FlowProgress> progress_;  // Last, so that it still sees the runs when it goes.
};

}  // namespace

Result<std::unique_ptr<Operation>> StartFlow(RunService& runs, Flow flow, FlowDone done) {
  if (flow.nodes.empty()) return Invalid("a flow needs at least one node");
  for (const FlowNode& node : flow.nodes) {
    if (const Result<> checked = runs.Check(node.run); !checked) {
      return Fail(fmt::format("node {}: {}", Quoted(node.run.node_id), checked.error().message),
                  checked.error().kind);
    }
  }
  return std::make_unique<FlowRun>(runs, std::move(flow), std::move(done));
}

}  // namespace sandlot
