// The one way to run code: checks the request, waits its turn, runs it, stores what came of it, and
// answers questions about runs present and past.
#pragma once

#include <map>
#include <memory>

#include "run/admission.h"
#include "run/history.h"
#include "run/invocation.h"
#include "run/metrics.h"
#include "run/recent_runs.h"
#include "run/usage_totals.h"

namespace sandlot {

class LiveRun;

struct RunWatcher {
  Console::OnText on_text;
  std::function<void(const RunRecord&)> on_end;
};

// Callbacks are never called before the function that took them has returned, unless it says so.
class RunService {
 public:
  using Done = std::move_only_function<void(Result<RunReport>)>;
  using Found = std::move_only_function<void(Result<RunRecord>)>;
  using Listed = std::move_only_function<void(Result<std::vector<RunRecord>>)>;

  RunService(EventLoop& loop, Storage& storage, RunContext context,
             const AdmissionLimits& admission, const HistoryOptions& history);
  ~RunService();

  // What can be refused without looking anything up.
  Result<> Check(const RunRequest& request) const;

  // Destroying the operation cancels the run.
  Result<std::unique_ptr<Operation>> Submit(RunRequest request, Done done);

  // Calls back once the run is on record. It goes on whatever becomes of the operation.
  Result<std::unique_ptr<Operation>> SubmitAsynchronous(RunRequest request, Found accepted);

  // These two may call back at once, and then return null.
  std::unique_ptr<Operation> Get(const std::string& project, const std::string& id, Found found);
  std::unique_ptr<Operation> Cancel(const std::string& project, const std::string& id, Found found);

  // Newest first, with one more than the page's limit if there are more.
  std::unique_ptr<Operation> List(const RunFilter& filter, Listed listed);

  std::vector<RunRecord> LiveRecords(const RunFilter& filter) const;  // Of this replica.

  // Passes on what the run has printed, which may be at once, and then the rest as it comes.
  std::unique_ptr<Operation> Follow(const std::string& project, const std::string& id,
                                    Console::OnText on_text, Found on_end);

  void MarkMissing(Language language) { context_.missing_languages.insert(language); }

  // From here on, runs that are stopped count as interrupted.
  void BeginShutdown() { is_stopping_ = true; }
  bool idle() const { return live_.empty(); }

  std::string MetricsText() const;
  Admission::Load LoadOf(const std::string& project) const { return admission_.LoadOf(project); }
  const RecentRuns& recent() const { return recent_; }
  EventLoop& loop() const { return loop_; }
  Storage& storage() const { return storage_; }
  History& history() { return history_; }
  UsageTotals& usage() { return usage_; }
  const RunContext& context() const { return context_; }
  const AdmissionLimits& admission() const { return admission_.limits(); }
  const RunLimits& limits() const { return context_.limits; }

 private:
  friend class LiveRun;

  class Caller;

  Result<LiveRun*> Enter(RunRequest request);
  LiveRun* FindLive(const std::string& project, const std::string& id) const;

  EventLoop& loop_;
  Storage& storage_;
  RunContext context_;
  History history_;
  UsageTotals usage_;
  Admission admission_;
  RunMetrics metrics_;
  RecentRuns recent_;
  bool is_stopping_ = false;
  std::map<std::string, std::unique_ptr<LiveRun>> live_;
};

}  // namespace sandlot
