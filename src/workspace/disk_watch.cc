#include "workspace/disk_watch.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandlot {
namespace {

constexpr Seconds kShortestPause{1};
constexpr MiB kLeastGrowth{4};

}  // namespace

DiskWatch::DiskWatch(const WorkspaceContext& context, const LiveWorkspaces& workspaces)
    : context_(context), workspaces_(workspaces), next_round_(context.loop) {
  next_round_.Start(kShortestPause, [this] { BeginRound(); });
}

bool DiskWatch::IsLow(const WorkspaceBackend& backend) const {
  return backend.FreeBytes() < context_.options.reserve.bytes();
}

bool DiskWatch::IsHostLow() const {
  return std::ranges::any_of(context_.backends, [this](const auto& entry) {
    return entry.second && IsLow(**entry.second);
  });
}

void DiskWatch::BeginRound() {
  const Seconds since_last_round = Clock::now() - round_start_;
  round_start_ = Clock::now();
  const bool was_low = std::exchange(is_host_low_, IsHostLow());
  std::erase_if(known_, [&](const auto& entry) {
    const auto workspace = workspaces_.find(entry.first.first);
    if (workspace == workspaces_.end()) return true;
    // Measuring also finds a disk that has broken, so one that is in use gets another look.
    const bool was_used = Now() - workspace->second->record().used_at < since_last_round;
    return entry.second.is_bounded && (is_host_low_ != was_low || (was_used && !is_host_low_));
  });
  for (const auto& [id, workspace] : workspaces_) {
    if (workspace->computer() == nullptr) continue;
    const WorkspaceSettings& settings = workspace->computer()->settings();
    due_[{id, workspace->record().DiskName(workspace->record().disk)}] = settings.limits.disk;
    for (const WorkspaceMount& mount : settings.mounts) {
      if (!mount.disk.view().empty() && !mount.is_read_only)
        due_[{id, std::string(mount.disk.view())}] = mount.disk_size;
    }
  }
  MeasureNext();
}

void DiskWatch::MeasureNext() {
  while (!due_.empty()) {
    const auto [place, limit] = *due_.begin();
    due_.erase(due_.begin());
    const bool needs_no_watch = !is_host_low_ && known_.contains(place) && known_[place].is_bounded;
    if (needs_no_watch || !workspaces_.contains(place.first)) continue;
    const WorkspaceRecord& record = workspaces_.at(place.first)->record();
    const Result<WorkspaceBackend*> backend = context_.Backend(record.disk.backend);
    if (!backend) continue;
    const auto judge = [this, place, limit,
                        revision = record.revision](const Result<DiskUse>& use) {
      if (const auto live = workspaces_.find(place.first); live != workspaces_.end()) {
        Workspace& workspace = *live->second;
        if (use) Judge(place, limit, *use);
        // Its next start repairs it, unless that has come already.
        if (Is(use, ErrorKind::kWorkspaceFailed) && workspace.computer() != nullptr &&
            workspace.record().revision == revision)
          workspace.Stop({.kind = "disk", .message = use.error().message});
      }
      MeasureNext();
    };
    measuring_ = (*backend)->Measure(place.second, judge);
    return;
  }
  // Measuring may take a quarter of the time at most.
  const Seconds pause = std::max<Seconds>(kShortestPause, 3 * (Clock::now() - round_start_));
  next_round_.Start(pause, [this] { BeginRound(); });
}

void DiskWatch::Judge(const Place& place, MiB limit, DiskUse now) {
  Workspace& workspace = *workspaces_.at(place.first);
  if (workspace.computer() == nullptr) return;
  const WorkspaceRecord& record = workspace.record();
  const bool is_over = !now.is_bounded && now.bytes > limit.bytes();
  const auto [entry, is_first] = known_.emplace(place, now);
  DiskUse& before = entry->second;
  const bool has_grown = is_first ? is_over && record.last_stop.kind != "disk"
                                  : now.bytes > before.bytes + kLeastGrowth.bytes();
  if (!is_over && !is_host_low_) before = now;
  before.bytes = std::min(before.bytes, now.bytes);
  if (!has_grown || (!is_over && !is_host_low_)) return;
  known_.erase(entry);
  workspace.Stop(
      {.kind = "disk",
       .message =
           is_over
               ? fmt::format("it has outgrown its {} MiB of disk (limits.disk_mib)", limit.count)
               : "it kept growing with the host's disk nearly full (workspaces.reserve_mib)"});
}

}  // namespace sandlot
