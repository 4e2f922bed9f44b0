// One workspace that is in use. It takes requests in order, and for each runs the operations of
// lifecycle.h until the goal is reached, so no two operations ever overlap.
#pragma once

#include <deque>
#include <memory>

#include "workspace/steps.h"

namespace sandlot {

class Workspace : public std::enable_shared_from_this<Workspace> {
 public:
  struct Wish {
    WorkspaceState goal = WorkspaceState::kRunning;
    Json changes;   // To its own settings.
    Inflow inflow;  // For the goal `stopped`.
    bool retries_upgrade = false;
    StopReason reason{.kind = "requested", .message = "it was stopped on request"};
  };

  // Whatever the record says, nothing of it runs. `on_dormant` may destroy this, and is called when
  // the stored record says all that there is to know.
  Workspace(const WorkspaceContext& context, WorkspaceRecord record,
            std::function<void()> on_dormant);

  // Once asked for, it is done even if the operation is destroyed. Never calls back before it
  // returns.
  std::unique_ptr<Operation> Reach(Wish wish, Done<> done);
  void Stop(StopReason reason);

  // For when this replica holds it no longer. Nothing more is done to it, and all calls fail.
  void Abandon();

  // Wakes it, and then opens `stream` on its agent. It is not idle while the stream lives.
  void Open(Stream& stream, const Json& request);

  // The same only if it is running, and that does not count as a use.
  Result<> Peek(Stream& stream, const Json& request);

  const WorkspaceRecord& record() const { return record_; }

  // Null unless it is running or paused.
  const Computer* computer() const;

 private:
  struct Request {
    Wish wish;
    std::weak_ptr<Done<>> done;
  };

  void AdvanceSoon();
  void Advance();
  bool MustWait(std::optional<WorkspaceState> goal);
  Result<> ReadSettings();
  void CheckImage();
  void NoteFailedUpgrade(const Footing& target, const std::string& cause);
  Situation Assess() const;
  Result<> OutcomeFor(WorkspaceState goal) const;
  void AnswerFirst(const Result<>& result);
  void Rest();

  void Begin(const Transition& transition);
  void RecordStep();
  bool LeaveBehind(const Error& error);
  void OnStepTaken(const Result<>& result);
  void OnFailure(const Error& error);
  void Save(Done<> done);
  void SaveAndAdvance();

  void OnAgentLost(const std::string& cause);
  void HurryStartup();
  void Touch();
  void WatchIdleness();
  void MaybeCrash(std::string_view suffix) const;

  const WorkspaceContext& context_;
  WorkspaceRecord record_;
  std::function<void()> on_dormant_;
  std::deque<Request> requests_;
  bool is_busy_ = false;
  bool is_saved_ = true;
  bool is_abandoned_ = false;
  std::optional<StopReason> must_stop_;  // It has lost its computer, or cannot trust it.
  Provisions provisions_;
  std::string read_layers_;                // The text of the settings that those come from,
  std::string wanted_;                     // the same with the versions of the skills,
  std::string applied_;                    // and what the computer was last prepared with.
  std::optional<Footing> wanted_footing_;  // Once looked up.
  Steps steps_;
  std::unique_ptr<Operation> work_;
  std::unique_ptr<Operation> advancing_;
  std::size_t open_streams_ = 0;
  Clock::time_point last_use_ = Clock::now();
  Timer idle_;
  Timer retry_;
  Timer hurry_;
};

}  // namespace sandlot
