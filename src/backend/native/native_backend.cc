#include "backend/native/native_backend.h"

#include <algorithm>

#include "backend/guest_files.h"
#include "backend/native/sandbox_run.h"
#include "backend/native/socket_broker.h"
#include "base/process.h"
#include "channel/spawn.h"

namespace sandlot {

void DescribeNativeBackend(const RunLimits& limits, const NativeOptions& options,
                           std::uint64_t concurrency, JailSpec& spec) {
  spec.guest_files = GuestFiles();
  for (const Runtime& runtime : Runtimes()) {
    auto& [arguments, environment] = spec.programs.emplace_back(ProgramFor(runtime, limits));
    // With no /proc, this is how a Node of the operator's finds its libraries.
    if (spec.is_basic) environment.emplace_back("LD_ORIGIN_PATH=/opt/node/bin");
    if (runtime.role == Runtime::Role::kCold)
      arguments.insert(arguments.begin(), std::string(kGuestFilesDirectory) + "/cold-server");
  }
  spec.slot_limits = {
      .memory = limits.memory, .cpu_cores = limits.cpu_cores, .processes = limits.processes};
  // Sandboxes also hold a slot while they are made and while they die.
  constexpr std::uint64_t kMargin = 256;
  spec.max_slots = (2 * concurrency) + (options.spares * Runtimes().size()) + kMargin;
}

class NativeBackend::Run final : public RunningJob {
 public:
  Run(NativeBackend& backend, Job job, Done done)
      : backend_(backend),
        job_(std::move(job)),
        pool_(backend.PoolFor(job_)),
        done_(std::move(done)) {
    Attempt();
  }
  ~Run() override { pool_.RefillNow(); }

  Usage UsageSoFar() const override { return running_ ? running_->UsageSoFar() : Usage(); }

 private:
  const RunLimits& limits() const { return job_.limits ? *job_.limits : backend_.limits_; }

  void Attempt() {
    if (job_.folder) {
      waiting_ = pool_.Order(job_.folder->name, [this](Result<Sandbox> sandbox) {
        if (sandbox) return Begin(*std::move(sandbox));
        // Its server may have died meanwhile.
        if (!Is(sandbox, ErrorKind::kUnavailable) && ++dead_sandboxes_ <= 2) return Attempt();
        Finish(Unavailable(sandbox.error().message));
      });
    } else if (std::optional<Sandbox> spare = pool_.TakeSpare()) {
      Begin(*std::move(spare));
    } else {
      waiting_ = pool_.Await([this](Result<Sandbox> sandbox) {
        sandbox ? Begin(*std::move(sandbox)) : Finish(std::unexpected(sandbox.error()));
      });
    }
  }

  Result<> Furnish(Sandbox& sandbox) {
    TRY(sandbox.slot.LimitMemory(limits().memory));
    JobListener* proxy = job_.has_network ? job_.listener : nullptr;
    if (sandbox.slot->ledger) {
      broker_ = std::make_unique<SocketBroker>(backend_.loop_, std::move(sandbox.way_out), proxy);
    } else if (proxy != nullptr) {
      TRY(proxy->OnProxySocket(std::move(sandbox.way_out)));
    }
    return {};
  }

  void Begin(Sandbox sandbox) {
    if (const Result<> furnished = Furnish(sandbox); !furnished) {
      waiting_ = Soon(backend_.loop_,
                      [this, cause = furnished.error().message] { Finish(Unavailable(cause)); });
      return;
    }
    const auto on_end = [this](std::optional<Result<Execution>> execution) {
      if (execution && WasKilledWithLauncher(*execution)) {
        Finish(Unavailable("the run was cut off, since the launcher has died"));
      } else if (execution) {
        Finish(*std::move(execution));
      } else if (++dead_sandboxes_ <= backend_.options_.spares + 2) {
        // Every spare may have died together with its jail.
        share_.reset();
        running_.reset();
        Attempt();
      } else {
        Finish(Fail("sandboxes keep dying before they start", ErrorKind::kUnavailable));
      }
    };
    running_ =
        std::make_unique<SandboxRun>(backend_.loop_, std::move(sandbox), job_, limits(), on_end);
    if (!job_.project.empty()) share_ = backend_.cpu_shares_.Enter(job_.project, running_->slot());
  }

  // Its socket closes before its jails die.
  bool WasKilledWithLauncher(const Result<Execution>& execution) const {
    return execution && std::holds_alternative<Signaled>(execution->ending) &&
           IsHungUp(backend_.launcher_.process().socket());
  }

  // The sandbox is torn down after the answer has been given.
  void Finish(Result<Execution> execution) {
    const std::unique_ptr<Operation> running = std::move(running_);
    share_.reset();
    broker_.reset();
    std::exchange(done_, nullptr)(std::move(execution));
  }

  NativeBackend& backend_;
  Job job_;
  SandboxPool& pool_;
  Done done_;
  std::uint64_t dead_sandboxes_ = 0;
  std::unique_ptr<Operation> waiting_;
  std::unique_ptr<SandboxRun> running_;
  std::unique_ptr<Operation> share_;  // Must go before the slot does.
  std::unique_ptr<SocketBroker> broker_;
};

NativeBackend::NativeBackend(EventLoop& loop, Launcher& launcher, const RunLimits& limits,
                             const NativeOptions& options)
    : loop_(loop),
      launcher_(launcher),
      limits_(limits),
      options_(options),
      slots_(loop, launcher, options_.idle_time),
      cpu_shares_(loop) {
  for (std::size_t i = 0; i < Runtimes().size(); ++i) {
    pools_.push_back(MakePool(i));
    if (!options.fork) cold_languages_.insert(Runtimes()[i].language);
  }
}

bool NativeBackend::IsKeptWarm(const Runtime& runtime) const {
  return std::ranges::find(options_.warm, runtime.name) != options_.warm.end();
}

std::unique_ptr<SandboxPool> NativeBackend::MakePool(std::size_t index) {
  const Runtime& runtime = Runtimes()[index];
  SandboxPool::Options options{.name = std::string(runtime.name),
                               .program = static_cast<std::uint32_t>(index),
                               .spares = options_.spares,
                               .recycle_after = options_.recycle_after,
                               .disk = limits_.disk};
  if (runtime.role == Runtime::Role::kLoaded && !IsKeptWarm(runtime)) {
    options.idle_time = options_.idle_time;
  }
  return std::make_unique<SandboxPool>(loop_, launcher_, slots_, std::move(options));
}

void NativeBackend::Warm() {
  for (std::size_t i = 0; i < pools_.size(); ++i) {
    if (IsKeptWarm(Runtimes()[i]) && forks(Runtimes()[i].language)) pools_[i]->Warm();
  }
}

void NativeBackend::StopForking(Language language) {
  cold_languages_.insert(language);
  const std::size_t plain = FindRuntime(language, Runtime::Role::kPlain);
  pools_[plain] = MakePool(plain);
}

SandboxPool& NativeBackend::PoolFor(const Job& job) {
  if (!forks(job.language)) return *pools_[FindRuntime(job.language, Runtime::Role::kCold)];
  SandboxPool& best = *pools_[GuessRuntime(job.language, job.code)];
  best.Warm();
  return best.warm() ? best : *pools_[FindRuntime(job.language, Runtime::Role::kPlain)];
}

std::unique_ptr<RunningJob> NativeBackend::Start(Job job, Done done) {
  return std::make_unique<Run>(*this, std::move(job), std::move(done));
}

}  // namespace sandlot
