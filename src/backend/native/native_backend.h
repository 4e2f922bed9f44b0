// Runs on this host's own kernel, from fork servers.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "backend/native/cpu_shares.h"
#include "backend/native/sandbox_pool.h"
#include "backend/run_backend.h"
#include "backend/runtimes.h"
#include "jail/launcher.h"

namespace sandlot {

struct NativeOptions {
  bool fork = true;
  std::uint64_t spares = 4;
  std::uint64_t recycle_after = 10'000;
  std::vector<std::string> warm{"python-data"};  // Names of runtimes.
  Seconds idle_time{600};
};

// Fills in what the launcher must know of this back end: its files, programs and slots.
void DescribeNativeBackend(const RunLimits& limits, const NativeOptions& options,
                           std::uint64_t concurrency, JailSpec& spec);

class NativeBackend final : public RunBackend {
 public:
  NativeBackend(EventLoop& loop, Launcher& launcher, const RunLimits& limits,
                const NativeOptions& options);

  // Starts the fork servers that the options name.
  void Warm();

  // For a language whose interpreter does not survive being forked.
  void StopForking(Language language);
  bool forks(Language language) const { return !cold_languages_.contains(language); }

  std::unique_ptr<RunningJob> Start(Job job, Done done) override;

 private:
  class Run;

  SandboxPool& PoolFor(const Job& job);
  std::unique_ptr<SandboxPool> MakePool(std::size_t index);
  bool IsKeptWarm(const Runtime& runtime) const;

  EventLoop& loop_;
  Launcher& launcher_;
  RunLimits limits_;
  NativeOptions options_;
  Slots slots_;
  CpuShares cpu_shares_;
  std::vector<std::unique_ptr<SandboxPool>> pools_;  // In the order of Runtimes().
  std::set<Language> cold_languages_;
};

}  // namespace sandlot
