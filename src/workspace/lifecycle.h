// The life of a workspace, as a table. An operation is a list of steps, each recorded before it is
// taken. One that was cut short is either resumed at that step or replaced by `stop`.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace sandlot {

enum class WorkspaceState : std::uint8_t { kNew, kStopped, kRunning, kPaused, kDeleted };

enum class Step : std::uint8_t {
  kMakeDisk,
  kBoot,
  kPrepare,
  kFreeze,
  kThaw,
  kHalt,
  kRemoveDisk,
  kForget
};

// The names are stored.
std::string_view NameOf(WorkspaceState state);
std::string_view NameOf(Step step);
std::optional<WorkspaceState> FindWorkspaceState(std::string_view name);

struct Transition {
  std::string_view name;
  std::string_view doing;  // The state that callers see meanwhile.
  std::vector<Step> steps;
  WorkspaceState result;
  bool is_resumable = false;
  // It frees things, so it goes on even if the disk is too full to record it, and is tried again
  // until it works.
  bool is_teardown = false;
};

struct Transitions {
  Transition create, start, configure, pause, resume, stop, remove;

  static const Transitions& All();
  const Transition* Find(std::string_view name) const;
};

struct Situation {
  WorkspaceState state = WorkspaceState::kNew;
  const Transition* unfinished = nullptr;
  bool has_old_settings = false;
};

// Null when there is nothing to do. A stopped workspace is as good as a paused one.
const Transition* NextTransition(const Situation& now, std::optional<WorkspaceState> goal);

}  // namespace sandlot
