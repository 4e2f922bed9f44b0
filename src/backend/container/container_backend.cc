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

std::unique_ptr<ContainerRun> ContainerBackend::TakeSpare(const Job& job) {
  if (job.limits.value_or(limits_).memory != limits_.memory) return nullptr;
  auto& pool = pools_[job.language];
  pool.remove_if(std::mem_fn(&ContainerRun::is_lost));
  if (pool.empty()) return nullptr;
  auto best = std::ranges::find_if(pool, &ContainerRun::is_up);
  if (best == pool.end()) best = pool.begin();
  std::unique_ptr<ContainerRun> run = std::move(*best);
  pool.erase(best);
  return run;
}

class ContainerBackend::Run final : public RunningJob {
 public:
  Run(ContainerBackend& backend, Job job, Done done)
      : backend_(backend), job_(std::move(job)), done_(std::move(done)) {
    if (job_.folder) std::ranges::copy(job_.folder->contents, std::back_inserter(job_.files));
    Attempt(backend.TakeSpare(job_));
  }

  Usage UsageSoFar() const override { return container_->UsageSoFar(); }

 private:
  void Attempt(std::unique_ptr<ContainerRun> spare) {
    const bool is_spare = spare != nullptr;
    container_ =
        is_spare ? std::move(spare)
                 : std::make_unique<ContainerRun>(backend_.loop_, backend_.launcher_, job_.language,
                                                  job_.limits.value_or(backend_.limits_));
    container_->Begin(job_, [this, is_spare](Result<Execution> execution) {
      if (is_spare && container_->has_died_unused()) return Attempt(nullptr);
      backend_.is_metered_ = container_->is_metered();
      // Its successor is made after the answer, so as not to compete with it.
      backend_.refill_.Start({}, [&backend = backend_] { backend.Refill(); });
      std::exchange(done_, nullptr)(std::move(execution));
    });
  }

  ContainerBackend& backend_;
  Job job_;
  Done done_;
  std::unique_ptr<ContainerRun> container_;
};

std::unique_ptr<RunningJob> ContainerBackend::Start(Job job, Done done) {
  return std::make_unique<Run>(*this, std::move(job), std::move(done));
}

}  // namespace sandlot
