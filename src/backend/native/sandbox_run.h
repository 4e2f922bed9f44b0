// One job in one sandbox: feeds it, passes on what comes out, and watches its limits.
#pragma once

#include <optional>

#include "backend/job_writer.h"
#include "backend/native/sandbox.h"
#include "backend/result_reader.h"

namespace sandlot {

class SandboxRun final : public RunningJob {
 public:
  // Gets nothing if the sandbox died before it read the job, which is then safe to try again.
  using Done = std::move_only_function<void(std::optional<Result<Execution>>)>;

  // `job`, its listener and `limits` must outlive this.
  SandboxRun(EventLoop& loop, Sandbox sandbox, const Job& job, const RunLimits& limits, Done done);

  Usage UsageSoFar() const override;
  Slot& slot() const { return *slot_; }

 private:
  // False while there is more to send.
  Result<bool> Feed(int pipe);
  void FeedRest();

  // Reads once. Negative if there is nothing yet, and 0 at the end.
  ssize_t ReadConsole(ConsoleStream stream);
  void Drain(ConsoleStream stream);
  Watch& PipeOf(ConsoleStream stream) {
    return stream == ConsoleStream::kStdout ? stdout_ : stderr_;
  }

  void ReadResult();
  void CheckLimits();
  void ScheduleCheck();
  bool JobWasNeverRead() const;
  void Finish(Ending ending);
  void Abort(const Error& error) { std::exchange(done_, nullptr)(std::unexpected(error)); }

  const Job& job_;
  const RunLimits& limits_;
  Clock::time_point start_ = Clock::now();
  JobWriter writer_;
  Result<bool> fed_;
  ResultReader reader_;
  Slots::Lease slot_;
  CgroupMeter::Reading baseline_;
  Watch job_pipe_;
  Watch result_;
  Watch stdout_;
  Watch stderr_;
  Timer check_;
  Done done_;
};

}  // namespace sandlot
