// Runs in throw-away containers, from a pool of started ones that nothing has used.
#pragma once

#include <list>
#include <map>

#include "backend/container/container_run.h"

namespace sandlot {

class ContainerBackend final : public RunBackend {
 public:
  ContainerBackend(EventLoop& loop, ContainerLauncher launcher, const RunLimits& limits,
                   std::uint64_t spares)
      : loop_(loop),
        launcher_(std::move(launcher)),
        limits_(limits),
        spares_(spares),
        refill_(loop) {}

  // From now on it keeps that many spares for each language that has had a job.
  void Warm();

  std::unique_ptr<RunningJob> Start(Job job, Done done) override;

  // Whether the last container could read its own cgroups. CPU time is limited only by those.
  bool is_metered() const { return is_metered_; }

  const LauncherProcess& launcher() const { return launcher_.process(); }

 private:
  class Run;

  void Refill();
  // Null if there is none. Spares have the default memory.
  std::unique_ptr<ContainerRun> TakeSpare(const Job& job);

  EventLoop& loop_;
  ContainerLauncher launcher_;
  RunLimits limits_;
  std::uint64_t spares_;
  bool is_warm_ = false;
  bool is_metered_ = false;
  std::map<Language, std::list<std::unique_ptr<ContainerRun>>> pools_;
  Timer refill_;
};

}  // namespace sandlot
