// One run, from its arrival to its answer. Its steps, in order: enter the queue; go on record, if
// it is asynchronous; wait its turn; prepare; invoke; store its files and variables; finish.
#pragma once

#include <memory>
#include <optional>

#include "run/run_service.h"

namespace sandlot {

class LiveRun {
 public:
  // The service owns it, and it removes itself from there when it has finished.
  LiveRun(RunService& service, RunRequest request);

  // If it fails, the run never was. No callback comes from within it.
  Result<> Enter();

  // The operations only hold the callbacks. The second is for an asynchronous run.
  std::unique_ptr<Operation> WhenDone(RunService::Done done);
  std::unique_ptr<Operation> WhenAccepted(RunService::Found accepted);

  // Does nothing once the code has ended, so that the record agrees with what is stored.
  void Cancel(std::string_view why);

  // Finishes it now, whatever it is doing.
  void Interrupt() { Finish(Stopped("")); }

  std::unique_ptr<Operation> Watch(RunWatcher watcher);

  const RunRecord& record() const { return record_; }
  RunRecord Snapshot() const;

 private:
  void StartIfReady();
  void OnPrepared(Result<PreparedRun> prepared);
  void Conclude(Result<RunReport> report, std::vector<NewFile> files);
  void Finish(Result<RunReport> report);
  void Close(Result<RunReport>& report);
  RunReport Stopped(std::string_view why);

  RunService& service_;
  std::shared_ptr<const RunRequest> request_;  // Shared with workers.
  std::weak_ptr<RunService::Done> done_;
  RunRecord record_;
  Clock::time_point arrival_ = Clock::now();
  Seconds waited_{};
  bool is_on_record_ = false;
  bool is_ending_ = false;
  std::weak_ptr<RunService::Found> accepted_;
  std::vector<std::weak_ptr<RunWatcher>> watchers_;
  std::unique_ptr<Admission::Ticket> ticket_;
  std::optional<PreparedRun> prepared_;
  std::unique_ptr<Invocation> invocation_;
  std::unique_ptr<Operation> step_;
  std::optional<Timer> soon_;
};

}  // namespace sandlot
