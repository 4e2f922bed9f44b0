#include "backend/container/container_backend.h"

#include <algorithm>

namespace sandlot {
namespace {

// Also how fast an engine that is away is asked again.
constexpr Seconds kPoolCheckInterval{2};

}  // namespace

void ContainerBackend::Warm() {
  is_warm_ = true;
  Refill();
}

void ContainerBackend::Refill() {
  if (!is_warm_) return;
  for (auto& [language, pool] : pools_) {
    pool.remove_if(std::mem_fn(&ContainerRun::is_lost));
    while (pool.size() < spares_)
      pool.push_back(std::make_unique<ContainerRun>(loop_, launcher_, language, limits_));
  }
  refill_.Start(kPoolCheckInterval, [this] { Refill(); });
}

std::unique_ptr<ContainerRun> ContainerBackend::Take(const Job& job) {
  const RunLimits limits = job.limits.value_or(limits_);
  const auto make = [&] {
    return std::make_unique<ContainerRun>(loop_, launcher_, job.language, limits);
  };
  if (limits.memory != limits_.memory) return make();
  auto& pool = pools_[job.language];
  pool.remove_if(std::mem_fn(&ContainerRun::is_lost));
  if (pool.empty()) return make();
  auto best = std::ranges::find_if(pool, &ContainerRun::is_up);
  if (best == pool.end()) best = pool.begin();
  std::unique_ptr<ContainerRun> run = std::move(*best);
  pool.erase(best);
  return run;
}

std::unique_ptr<RunningJob> ContainerBackend::Start(Job job, Done done) {
  std::unique_ptr<ContainerRun> run = Take(job);
  // Its successor is made after the answer, so as not to compete with it.
  run->Begin(std::move(job),
             [this, &started = *run, done = std::move(done)](Result<Execution> execution) mutable {
               is_metered_ = started.is_metered();
               refill_.Start({}, [this] { Refill(); });
               done(std::move(execution));
             });
  return run;
}

}  // namespace sandlot
