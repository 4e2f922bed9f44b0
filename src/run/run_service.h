// The one way to run code: checks the request, waits its turn, and judges what came back.
#pragma once

#include <memory>

#include "backend/run_backend.h"
#include "run/admission.h"
#include "run/run.h"

namespace sandlot {

class RunService {
 public:
  using Done = std::move_only_function<void(Result<RunReport>)>;

  RunService(EventLoop& loop, RunBackend& backend, const RunLimits& limits,
             const AdmissionLimits& admission)
      : loop_(loop), backend_(backend), limits_(limits), admission_(loop, admission) {}

  // `done` is never called before this returns. Destroying the operation abandons the run.
  std::unique_ptr<Operation> Submit(RunRequest request, Done done);

  // For callers outside the event loop, which this runs until the answer is there.
  Result<RunReport> RunAndWait(RunRequest request);

  const RunLimits& limits() const { return limits_; }

 private:
  class Run;

  EventLoop& loop_;
  RunBackend& backend_;
  RunLimits limits_;
  Admission admission_;
};

}  // namespace sandlot
