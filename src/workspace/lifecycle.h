// The life of a workspace, as a table. An operation is a list of steps, each recorded before it is
// taken. One that is cut short is undone if it has not yet committed, and resumed if it has.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace sandlot {

enum class WorkspaceState : std::uint8_t {
  kNew,
  kStopped,
  kRunning,
  kPaused,
  kArchived,
  kMerged,
  kDeleted
};

// A draft is the disk that is being filled to become the workspace's next one.
enum class Step : std::uint8_t {
  kMakeDisk,
  kBoot,
  kPrepare,
  kFreeze,
  kThaw,
  kHalt,
  kPack,
  kVerify,
  kFillDraft,
  kTryDraft,
  kRemoveDraft,
  kRemoveOldDisk,
  kRemoveDisk,
  kDropArchive,
  kAbsorb,
  kHandOver,
  kForget,
};

// The names are stored.
std::string_view NameOf(WorkspaceState state);
std::string_view NameOf(Step step);
std::optional<WorkspaceState> FindWorkspaceState(std::string_view name);

struct Transition {
  // Null from the first step that is past the commit.
  const Transition* UndoAt(std::size_t step) const;

  std::string_view name;
  std::string_view doing;  // The state that callers see meanwhile.
  WorkspaceState result;
  std::vector<Step> steps;
  std::size_t undoable_steps = 0;
  std::string_view undo;
  bool adopts_draft = false;  // As it commits.
  bool is_teardown = false;   // It goes on even if the disk is too full to record it.
};

std::span<const Transition> Transitions();
const Transition* FindTransition(std::string_view name);

struct Situation {
  WorkspaceState state = WorkspaceState::kNew;
  const Transition* unfinished = nullptr;
  std::size_t step = 0;  // Of that.
  bool has_old_settings = false;
  bool has_old_image = false;  // Or back end.
  bool must_absorb = false;    // With the goal `stopped`.
};

// Null when there is nothing to do. A workspace that is further down is as good as a paused or
// stopped one, and a merged one can only be deleted. The goal `new` asks only that nothing be
// unfinished.
const Transition* NextTransition(const Situation& now, std::optional<WorkspaceState> goal);

}  // namespace sandlot
