#include "workspace/idle_archiver.h"

#include <algorithm>

#include "base/expiry_clock.h"

namespace sandlot {
namespace {

constexpr Seconds kLongestPause{600};
constexpr Seconds kRetryAfterFailure{6 * 3600};

}  // namespace

IdleArchiver::IdleArchiver(const WorkspaceContext& context, const LiveWorkspaces& live, Order order)
    : context_(context), live_(live), order_(std::move(order)), next_sweep_(context.loop) {
  if (context.options.archive_time > Seconds()) Sweep();
}

void IdleArchiver::Sweep() {
  std::erase_if(failures_, [](const auto& failure) {
    return Clock::now() - failure.second > kRetryAfterFailure;
  });
  sweep_ = std::make_unique<Sequence>(context_.loop, [this](const Result<>& /*listed*/) {
    next_sweep_.Start(std::clamp(context_.options.archive_time / 2, Seconds(0.5), kLongestPause),
                      [this] { Sweep(); });
  });
  const Seconds idle_time = context_.options.archive_time;
  const WallTime last_use = Later(NowForExpiry(idle_time), -idle_time);
  const auto plan = [this, last_use](const std::vector<std::string>& ids) {
    for (const std::string& id : ids)
      sweep_->Add(std::bind_front(&IdleArchiver::Archive, this, id, last_use));
  };
  sweep_->Add([this, last_use, plan](Done<> done) {
    return context_.workers.Run(
        std::bind_front(&WorkspaceRecords::StoppedBefore, context_.records, last_use),
        Keeping<std::vector<std::string>>(std::move(done), plan));
  });
}

Result<std::unique_ptr<Operation>> IdleArchiver::Archive(const std::string& id, WallTime last_use,
                                                         Done<> done) {
  if (live_.contains(id) || failures_.contains(id)) return nullptr;
  // It may have been used since the list was made.
  const std::vector<WorkspaceRecord> found = TRY(context_.reader.WithId(id));
  if (found.empty() || found[0].used_at >= last_use ||
      TRY(context_.replicas.IsOther(found[0].holder)))
    return nullptr;
  return order_(id, {.goal = WorkspaceState::kArchived},
                [this, id, done = std::move(done)](const Result<>& archived) mutable {
                  if (!archived) failures_[id] = Clock::now();
                  done({});
                });
}

}  // namespace sandlot
