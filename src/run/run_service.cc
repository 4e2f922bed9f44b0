#include "run/run_service.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "run/live_run.h"
#include "run/remote_runs.h"

namespace sandlot {

RunService::RunService(EventLoop& loop, Storage& storage, RunContext context,
                       const AdmissionLimits& admission, const HistoryOptions& history)
    : loop_(loop),
      storage_(storage),
      context_(std::move(context)),
      history_(loop, storage, history),
      usage_(loop, storage),
      admission_(loop, admission) {
  ServeRunsToReplicas(*this);
}

RunService::~RunService() {
  is_stopping_ = true;
  while (!live_.empty()) live_.begin()->second->Interrupt();
}

Result<> RunService::Check(const RunRequest& request) const {
  const RunLimits& limits = context_.LimitsOf(request);
  if (const std::size_t size = CountCharacters(request.code); size > limits.code_characters) {
    return Fail(fmt::format("the code has {} characters; the limit is {} (limits.code_characters)",
                            size, limits.code_characters),
                ErrorKind::kTooLarge);
  }
  if (request.timeout && (*request.timeout <= Seconds() || *request.timeout > limits.max_timeout)) {
    return Invalid(
        fmt::format("timeout_seconds must be above 0 and at most {:g} (limits.max_timeout_seconds)",
                    limits.max_timeout.count()));
  }
  if (context_.missing_languages.contains(request.language)) {
    return Fail(fmt::format("this server's image cannot run {}", NameOf(request.language)),
                ErrorKind::kUnsupported);
  }
  if (request.has_network && context_.dialer == nullptr) {
    return Fail("this server gives runs no network (network.enabled)", ErrorKind::kForbidden);
  }
  if (!request.execution_id.empty()) {
    TRY(CheckExecutionId(request.execution_id, "execution_id"));
    return request.node_id.empty() ? Result<>()
                                   : CheckNodeId(CodeNode(request.node_id), "the node");
  }
  if (!request.node_id.empty()) return Invalid("node_id needs an execution_id");
  for (const Field& field : request.input_fields) {
    if (field.source)
      return Invalid("the source of " + Quoted(field.name) + " needs an execution_id");
  }
  return {};
}

// Stands for whoever is waiting for a run.
class RunService::Caller final : public Operation {
 public:
  Caller(RunService& service, LiveRun& run, Done done)
      : service_(service), id_(run.record().id), done_(run.WhenDone(std::move(done))) {}
  ~Caller() override {
    done_.reset();
    const auto run = service_.live_.find(id_);
    if (run != service_.live_.end()) run->second->Cancel("its caller hung up");
  }

 private:
  RunService& service_;
  std::string id_;
  std::unique_ptr<Operation> done_;
};

Result<LiveRun*> RunService::Enter(RunRequest request) {
  TRY(Check(request));
  auto run = std::make_unique<LiveRun>(*this, std::move(request));
  const Result<> entered = run->Enter();
  const std::string& project = run->record().project;
  recent_.NoteQueue(project, LoadOf(project).queued, Now());
  if (!entered) {
    metrics_.CountBusy();
    recent_.CountRefusal(project, Now());
  }
  TRY(entered);
  const std::string& id = run->record().id;
  return live_.emplace(id, std::move(run)).first->second.get();
}

Result<std::unique_ptr<Operation>> RunService::Submit(RunRequest request, Done done) {
  LiveRun* run = TRY(Enter(std::move(request)));
  return std::make_unique<Caller>(*this, *run, std::move(done));
}

Result<std::unique_ptr<Operation>> RunService::SubmitAsynchronous(RunRequest request,
                                                                  Found accepted) {
  request.is_asynchronous = true;
  return TRY(Enter(std::move(request)))->WhenAccepted(std::move(accepted));
}

LiveRun* RunService::FindLive(const std::string& project, const std::string& id) const {
  const auto found = live_.find(id);
  return found != live_.end() && found->second->record().project == project ? found->second.get()
                                                                            : nullptr;
}

std::unique_ptr<Operation> RunService::Get(const std::string& project, const std::string& id,
                                           Found found) {
  if (const LiveRun* run = FindLive(project, id)) {
    found(run->Snapshot());
    return nullptr;
  }
  return AskAfterRun(*this, RunErrand::kGet, project, id, nullptr, std::move(found));
}

std::unique_ptr<Operation> RunService::Cancel(const std::string& project, const std::string& id,
                                              Found found) {
  LiveRun* run = FindLive(project, id);
  if (run == nullptr)
    return AskAfterRun(*this, RunErrand::kCancel, project, id, nullptr, std::move(found));
  std::unique_ptr<Operation> watch =
      Follow(project, id, [](ConsoleStream, std::string_view) {}, std::move(found));
  run->Cancel("it was cancelled");
  if (FindLive(project, id) == nullptr) return nullptr;
  return watch;
}

std::vector<RunRecord> RunService::LiveRecords(const RunFilter& filter) const {
  std::vector<RunRecord> records;
  for (const auto& [id, run] : live_) {
    if (filter.Matches(run->record())) records.push_back(run->record());
  }
  return records;
}

std::unique_ptr<Operation> RunService::List(const RunFilter& filter, Listed listed) {
  using Records = std::vector<RunRecord>;
  const auto list = [this, filter](const Records& going) -> Result<Records> {
    // Only the live runs know whether they are queued or running.
    const bool wants_only_live = filter.status == "queued" || filter.status == "running";
    Records records = wants_only_live ? Records() : TRY(history_.List(filter));
    std::ranges::stable_partition(records, [](const auto& r) { return r.status != "queued"; });
    records.insert(std::ranges::find(records, "queued", &RunRecord::status), going.begin(),
                   going.end());
    // Of a run's two records, the more recent one is now first.
    std::ranges::stable_sort(records, std::greater(), &RunRecord::id);
    records.erase(std::ranges::unique(records, {}, &RunRecord::id).begin(), records.end());
    records.resize(std::min<std::size_t>(records.size(), filter.page.limit + 1));
    return records;
  };
  auto listing = std::make_unique<Staged>();
  listing->stage = AskForLiveRuns(
      *this, filter,
      [this, &stage = listing->stage, filter, list,
       listed = std::move(listed)](Records going) mutable {
        std::ranges::move(LiveRecords(filter), std::back_inserter(going));
        stage = storage_.workers().Run(std::bind_front(list, std::move(going)), std::move(listed));
      });
  return listing;
}

std::unique_ptr<Operation> RunService::Follow(const std::string& project, const std::string& id,
                                              Console::OnText on_text, Found on_end) {
  LiveRun* run = FindLive(project, id);
  if (run == nullptr)
    return AskAfterRun(*this, RunErrand::kFollow, project, id, std::move(on_text),
                       std::move(on_end));
  return run->Watch({.on_text = std::move(on_text),
                     .on_end = [found = std::make_shared<Found>(std::move(on_end))](
                                   const RunRecord& record) { (*found)(record); }});
}

std::string RunService::MetricsText() const {
  std::string text = metrics_.Text();
  WriteMetric(text, "runs_running", "Runs that have a place.", admission_.running());
  WriteMetric(text, "runs_queued", "Runs that wait for one.", admission_.queued());
  WriteMetric(text, "runs_concurrency", "Places for runs.", admission().concurrency);
  WriteMetric(text, "history_dropped_total", "Runs that could not be recorded.",
              history_.dropped());
  return text;
}

}  // namespace sandlot
