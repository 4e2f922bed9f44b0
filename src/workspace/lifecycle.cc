#include "workspace/lifecycle.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sandlot {
namespace {

using enum Step;
using enum WorkspaceState;

constexpr std::array<std::string_view, 7> kStateNames{"new",      "stopped", "running", "paused",
                                                      "archived", "merged",  "deleted"};

std::string_view TowardsRunning(const Situation& now) {
  if (now.state == kArchived) return "restore";
  if (now.has_old_image) return now.state == kStopped ? "upgrade" : "stop";
  if (now.state == kStopped) return "start";
  if (now.state == kPaused) return "resume";
  return now.has_old_settings ? "configure" : "";
}

std::string_view Towards(WorkspaceState goal, const Situation& now) {
  if (goal == kNew) return "";
  if (goal == kRunning) return TowardsRunning(now);
  if (goal == kPaused) return now.state == kRunning ? "pause" : "";
  if (now.state == kRunning || now.state == kPaused) return "stop";
  if (goal == kStopped && now.must_absorb) return now.state == kStopped ? "absorb" : "restore";
  if (goal == kStopped) return "";
  if (now.state == kStopped) return "archive";
  return goal == kMerged ? "merge" : "";
}

}  // namespace

std::string_view NameOf(WorkspaceState state) { return kStateNames.at(std::to_underlying(state)); }

std::string_view NameOf(Step step) {
  constexpr std::array kNames{
      "make_disk",   "boot",         "prepare",    "freeze",    "thaw",         "halt",
      "pack",        "verify",       "fill_draft", "try_draft", "remove_draft", "remove_old_disk",
      "remove_disk", "drop_archive", "absorb",     "hand_over", "forget"};
  return kNames.at(std::to_underlying(step));
}

std::optional<WorkspaceState> FindWorkspaceState(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return std::nullopt;
  return static_cast<WorkspaceState>(found - kStateNames.begin());
}

std::span<const Transition> Transitions() {
  constexpr bool kAdopts = true;
  constexpr bool kTeardown = true;
  static const std::vector<Transition> all{
      {"create", "creating", kStopped, {kMakeDisk}},
      {"start", "starting", kRunning, {kBoot, kPrepare}, 2, "stop"},
      {"configure", "configuring", kRunning, {kPrepare}, 1, "stop"},
      {"pause", "pausing", kPaused, {kFreeze}, 1, "stop"},
      {"resume", "resuming", kRunning, {kThaw}, 1, "stop"},
      {"archive", "archiving", kArchived, {kPack, kVerify, kRemoveDisk}, 2, "keep_disk"},
      {"restore", "restoring", kStopped, {kFillDraft, kDropArchive}, 1, "keep_archive", kAdopts},
      {"upgrade",
       "upgrading",
       kStopped,
       {kPack, kFillDraft, kTryDraft, kRemoveOldDisk, kDropArchive},
       3,
       "keep_disk",
       kAdopts},
      {"absorb", "merging", kStopped, {kAbsorb}, 1, "keep_disk"},
      {"merge", "merging", kMerged, {kHandOver}, 1, "keep_archive"},
      {"stop", "stopping", kStopped, {kHalt}, 0, "", !kAdopts, kTeardown},
      {"keep_disk",
       "stopping",
       kStopped,
       {kHalt, kRemoveDraft, kDropArchive},
       0,
       "",
       !kAdopts,
       kTeardown},
      {"keep_archive", "stopping", kArchived, {kRemoveDraft}, 0, "", !kAdopts, kTeardown},
      {"delete",
       "deleting",
       kDeleted,
       {kHalt, kRemoveDraft, kRemoveOldDisk, kRemoveDisk, kDropArchive, kForget},
       0,
       "",
       !kAdopts,
       kTeardown},
  };
  return all;
}

const Transition* FindTransition(std::string_view name) {
  const auto found = std::ranges::find(Transitions(), name, &Transition::name);
  return found == Transitions().end() ? nullptr : &*found;
}

const Transition* Transition::UndoAt(std::size_t step) const {
  return step < undoable_steps ? FindTransition(undo) : nullptr;
}

const Transition* NextTransition(const Situation& now, std::optional<WorkspaceState> goal) {
  if (now.state == kDeleted) return nullptr;
  if (goal == kDeleted) return FindTransition("delete");
  if (now.unfinished != nullptr) {
    const Transition* undo = now.unfinished->UndoAt(now.step);
    return undo != nullptr ? undo : now.unfinished;
  }
  if (now.state == kNew) return FindTransition("create");
  return goal && now.state != kMerged ? FindTransition(Towards(*goal, now)) : nullptr;
}

}  // namespace sandlot
