// How far a flow has come, kept with its execution so that any replica can tell. It is written a
// little behind the runs, and none of them waits for it.
#pragma once

#include "flow/flow_check.h"
#include "run/run_service.h"

namespace sandlot {

class FlowProgress {
 public:
  // Blocks. Call it within a transaction.
  static Result<> Begin(const Storage& storage, const Flow& flow, const Dependencies& dependencies);

  // Blocks. {"execution_id", "status", "nodes"} of the execution's last flow.
  static Result<Json> Find(const Storage& storage, const ExecutionKey& execution);

  // All must outlive this. Destroyed before Finish, it records the flow as cut off.
  FlowProgress(RunService& runs, const Flow& flow, Dependencies dependencies,
               const FlowReport& report);
  FlowProgress(const FlowProgress&) = delete;
  FlowProgress& operator=(const FlowProgress&) = delete;
  ~FlowProgress();

  void NoteSettled(std::size_t node) { is_settled_[node] = true; }

  // `done` is called once the end has been written, or could not be, and may destroy this.
  void Finish(Callback done);

 private:
  void WriteSoon();
  Json Describe() const;
  std::function<Result<>()> Writing(Json nodes);

  RunService& runs_;
  const Flow& flow_;
  Dependencies dependencies_;
  const FlowReport& report_;
  std::vector<bool> is_settled_;
  bool is_finished_ = false;
  Json written_;
  WallTime written_at_ = Now();
  Timer timer_;
  std::unique_ptr<Operation> writing_;
};

}  // namespace sandlot
