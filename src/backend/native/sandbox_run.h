// One job in one sandbox: feeds it, collects what comes out, and watches its limits.
#pragma once

#include <optional>
#include <string>

#include "backend/native/sandbox.h"
#include "backend/run_backend.h"

namespace sandlot {

class SandboxRun final : public Operation {
 public:
  // Gets nothing if the sandbox died before it read the job, which is then safe to try again.
  using Done = std::move_only_function<void(std::optional<Execution>)>;

  // `job` and `limits` must outlive this.
  SandboxRun(EventLoop& loop, Sandbox sandbox, const Job& job, const RunLimits& limits, Done done);

 private:
  // A pipe from the guest. It is always drained, but only its start is kept.
  struct Stream {
    Stream(EventLoop& loop, UniqueFd pipe, std::size_t keep)
        : pipe(loop, std::move(pipe)), keep(keep) {}

    // Reads once. Negative if there is nothing yet, and 0 at the end.
    ssize_t Read();
    bool full() const { return head.size() == keep; }

    Watch pipe;
    std::size_t keep;
    std::string head;
  };

  static std::size_t Feed(int pipe, std::string_view payload, std::size_t sent);

  void FeedRest();
  void Drain(Stream& console);
  void ReadResult();
  void CheckLimits();
  void ScheduleCheck();
  bool JobWasNeverRead() const;
  void Finish(Ending ending, std::uint64_t peak_memory_bytes = 0);

  const Job& job_;
  const RunLimits& limits_;
  Clock::time_point start_ = Clock::now();
  std::size_t sent_;
  Slots::Lease slot_;
  CgroupMeter::Reading baseline_;
  Watch job_pipe_;
  Stream result_;
  Stream stdout_;
  Stream stderr_;
  Timer check_;
  Done done_;
};

}  // namespace sandlot
