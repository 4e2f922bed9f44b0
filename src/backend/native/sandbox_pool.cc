#include "backend/native/sandbox_pool.h"

#include "base/log.h"

namespace sandlot {
namespace {

// Few enough to fit the control socket's buffer, enough to keep every core busy.
constexpr std::size_t kMaxSpawning = 32;
constexpr int kMaxFailuresInARow = 3;
constexpr std::chrono::seconds kRestAfterFailures{10};
constexpr Milliseconds kLatestRefill{20};

}  // namespace

class SandboxPool::Waiter final : public Operation {
 public:
  Waiter(std::list<Waiter*>& queue, Taken taken)
      : queue_(queue), place_(queue.insert(queue.end(), this)), taken_(std::move(taken)) {}
  ~Waiter() override {
    if (taken_) queue_.erase(place_);
  }

  void Deliver(Result<Sandbox> sandbox) {
    queue_.erase(place_);
    std::exchange(taken_, nullptr)(std::move(sandbox));
  }

 private:
  std::list<Waiter*>& queue_;
  std::list<Waiter*>::iterator place_;
  Taken taken_;
};

SandboxPool::SandboxPool(EventLoop& loop, Launcher& launcher, Slots& slots, Options options)
    : loop_(loop),
      launcher_(launcher),
      slots_(slots),
      options_(std::move(options)),
      refill_(loop),
      idle_(loop) {}

void SandboxPool::Warm() {
  if (!serving_ && !starting_) RefillNow();
}

std::optional<Sandbox> SandboxPool::TakeSpare() {
  if (spares_.empty()) return std::nullopt;
  Sandbox sandbox = std::move(spares_.front());
  spares_.pop_front();
  if (!refill_.pending()) refill_.Start(kLatestRefill, [this] { Refill(); });
  return sandbox;
}

std::unique_ptr<Operation> SandboxPool::Await(Taken taken) {
  RefillNow();
  return std::make_unique<Waiter>(waiters_, std::move(taken));
}

void SandboxPool::RefillNow() {
  refill_.Start({}, [this] { Refill(); });
}

void SandboxPool::StopIfIdle() {
  if (!waiters_.empty() || !spawning_.empty() || starting_) {
    idle_.Start(Seconds(1), [this] { StopIfIdle(); });
    return;
  }
  Log(LogLevel::kInfo, "fork_server_idle").With("runtime", options_.name);
  refill_.Cancel();
  serving_.reset();
  spares_.clear();
}

void SandboxPool::Refill() {
  if (options_.idle_time) idle_.Start(*options_.idle_time, [this] { StopIfIdle(); });
  if (waiters_.empty() && Clock::now() < rest_until_) return;
  Result<> outcome;
  // The old server works on until its successor is ready.
  if (!starting_ && (!serving_ || serving_->spawn_count() >= options_.recycle_after)) {
    outcome = StartServer();
  }
  while (outcome && serving_ && spawning_.size() < kMaxSpawning &&
         spares_.size() + spawning_.size() < options_.spares + waiters_.size()) {
    outcome = Spawn();
  }
  if (!outcome) OnFailure(outcome.error());
}

Result<> SandboxPool::StartServer() {
  JailedServer process = TRY(launcher_.StartServer(options_.program));
  const auto on_death = [this, generation = generation_ + 1](const Error& error) {
    (generation == generation_ ? serving_ : starting_).reset();
    OnFailure(error);
  };
  starting_ = std::make_unique<ForkServer>(
      loop_, std::move(process), options_.disk,
      ForkServer::Events{.on_ready = [this] { OnServerReady(); }, .on_death = on_death});
  return {};
}

void SandboxPool::OnServerReady() {
  serving_ = std::move(starting_);
  ++generation_;
  Log(LogLevel::kInfo, "fork_server_ready").With("runtime", options_.name);
  Refill();
}

Result<> SandboxPool::Spawn() {
  Slots::Lease slot = TRY(slots_.Acquire());
  // When more than one is missing, the CPU is better spent on making the next.
  const bool rehearse = waiters_.empty() && spares_.size() + 1 == options_.spares;
  const auto entry = spawning_.emplace(spawning_.end());
  auto spawn = serving_->Spawn(std::move(slot), rehearse,
                               [this, entry, generation = generation_](Result<Sandbox> sandbox) {
                                 spawning_.erase(entry);
                                 OnSpawned(generation, std::move(sandbox));
                               });
  if (!spawn) {
    spawning_.erase(entry);
    serving_.reset();
    return std::unexpected(spawn.error());
  }
  *entry = *std::move(spawn);
  return {};
}

void SandboxPool::OnSpawned(std::uint64_t generation, Result<Sandbox> sandbox) {
  if (sandbox) {
    failures_in_a_row_ = 0;
    Deliver(std::move(sandbox));
    if (!waiters_.empty()) RefillNow();
  } else if (serving_ && generation == generation_) {
    std::exchange(serving_, nullptr)->Kill();
    OnFailure(sandbox.error());
  } else {
    RefillNow();  // Its server's failure has been counted.
  }
}

void SandboxPool::OnFailure(const Error& error) {
  Log(LogLevel::kWarning, "fork_server_failed")
      .With("runtime", options_.name)
      .With("cause", error.message);
  if (++failures_in_a_row_ < kMaxFailuresInARow) {
    RefillNow();
    return;
  }
  failures_in_a_row_ = 0;
  rest_until_ = Clock::now() + kRestAfterFailures;
  for (std::size_t left = waiters_.size(); left > 0 && !waiters_.empty(); --left) {
    Deliver(Fail("no " + options_.name + " sandbox: " + error.message, ErrorKind::kUnavailable));
  }
}

void SandboxPool::Deliver(Result<Sandbox> sandbox) {
  if (!waiters_.empty()) {
    waiters_.front()->Deliver(std::move(sandbox));
  } else if (spares_.size() < options_.spares) {
    spares_.push_back(*std::move(sandbox));
  }
}

}  // namespace sandlot
