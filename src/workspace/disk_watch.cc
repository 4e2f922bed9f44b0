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
  next_round_.Start(kShortestPause, [this] { MeasureNext(""); });
}

bool DiskWatch::IsLow(const WorkspaceBackend& backend) const {
  return backend.FreeBytes() < context_.options.reserve.bytes();
}

bool DiskWatch::IsHostLow() const {
  return std::ranges::any_of(context_.backends, [this](const auto& entry) {
    return entry.second && IsLow(**entry.second);
  });
}

void DiskWatch::MeasureNext(const std::string& after) {
  if (after.empty()) {
    round_start_ = Clock::now();
    const bool was_low = std::exchange(is_host_low_, IsHostLow());
    std::erase_if(known_, [&](const auto& entry) {
      const bool is_outdated = entry.second.is_bounded && is_host_low_ && !was_low;
      return is_outdated || !workspaces_.contains(entry.first);
    });
  }
  for (auto next = workspaces_.upper_bound(after); next != workspaces_.end(); ++next) {
    const std::string& id = next->first;
    const bool needs_no_watch = !is_host_low_ && known_.contains(id) && known_[id].is_bounded;
    if (needs_no_watch || next->second->computer() == nullptr) continue;
    const WorkspaceRecord& record = next->second->record();
    const Result<WorkspaceBackend*> backend = context_.Backend(record.disk.backend);
    if (!backend) continue;
    measuring_ =
        (*backend)->Measure(record.DiskName(record.disk), [this, id](const Result<DiskUse>& use) {
          if (use && workspaces_.contains(id)) Judge(*workspaces_.at(id), *use);
          MeasureNext(id);
        });
    return;
  }
  // Measuring may take a quarter of the time at most.
  const Seconds pause = std::max<Seconds>(kShortestPause, 3 * (Clock::now() - round_start_));
  next_round_.Start(pause, [this] { MeasureNext(""); });
}

void DiskWatch::Judge(Workspace& workspace, DiskUse now) {
  if (workspace.computer() == nullptr) return;
  const WorkspaceRecord& record = workspace.record();
  const MiB limit = workspace.computer()->settings().limits.disk;
  const bool is_over = !now.is_bounded && now.bytes > limit.bytes();
  const auto [entry, is_first] = known_.emplace(record.id, now);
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
