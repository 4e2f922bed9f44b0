#include "workspace/lifecycle.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sandlot {
namespace {

using enum Step;
using enum WorkspaceState;

constexpr std::array<std::string_view, 5> kStateNames{"new", "stopped", "running", "paused",
                                                      "deleted"};

}  // namespace

std::string_view NameOf(WorkspaceState state) { return kStateNames.at(std::to_underlying(state)); }

std::string_view NameOf(Step step) {
  constexpr std::array kNames{"make_disk", "boot", "prepare",     "freeze",
                              "thaw",      "halt", "remove_disk", "forget"};
  return kNames.at(std::to_underlying(step));
}

std::optional<WorkspaceState> FindWorkspaceState(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return std::nullopt;
  return static_cast<WorkspaceState>(found - kStateNames.begin());
}

const Transitions& Transitions::All() {
  static const Transitions all{
      .create{.name = "create",
              .doing = "creating",
              .steps{kMakeDisk},
              .result = kStopped,
              .is_resumable = true},
      .start{.name = "start", .doing = "starting", .steps{kBoot, kPrepare}, .result = kRunning},
      .configure{.name = "configure", .doing = "configuring", .steps{kPrepare}, .result = kRunning},
      .pause{.name = "pause", .doing = "pausing", .steps{kFreeze}, .result = kPaused},
      .resume{.name = "resume", .doing = "resuming", .steps{kThaw}, .result = kRunning},
      .stop{.name = "stop",
            .doing = "stopping",
            .steps{kHalt},
            .result = kStopped,
            .is_resumable = true,
            .is_teardown = true},
      .remove{.name = "delete",
              .doing = "deleting",
              .steps{kHalt, kRemoveDisk, kForget},
              .result = kDeleted,
              .is_resumable = true,
              .is_teardown = true},
  };
  return all;
}

const Transition* Transitions::Find(std::string_view name) const {
  for (const Transition* transition :
       {&create, &start, &configure, &pause, &resume, &stop, &remove}) {
    if (transition->name == name) return transition;
  }
  return nullptr;
}

const Transition* NextTransition(const Situation& now, std::optional<WorkspaceState> goal) {
  const Transitions& all = Transitions::All();
  if (now.state == kDeleted) return nullptr;
  if (goal == kDeleted) return &all.remove;
  if (now.unfinished != nullptr) return now.unfinished->is_resumable ? now.unfinished : &all.stop;
  if (now.state == kNew) return &all.create;
  if (goal == kStopped) return now.state == kStopped ? nullptr : &all.stop;
  if (goal == kPaused) return now.state == kRunning ? &all.pause : nullptr;
  if (goal != kRunning) return nullptr;
  if (now.state == kStopped) return &all.start;
  if (now.state == kPaused) return &all.resume;
  return now.has_old_settings ? &all.configure : nullptr;
}

}  // namespace sandlot
