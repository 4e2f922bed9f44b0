#include "backend/native/sandbox_pool.h"

#include "base/holder.h"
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

std::unique_ptr<Operation> SandboxPool::Order(std::string code_folder, Taken taken) {
  RefillNow();
  return Hold(std::move(taken), orders_.emplace_back(std::move(code_folder)).taken);
}

void SandboxPool::RefillNow() {
  refill_.Start({}, [this] { Refill(); });
}

void SandboxPool::StopIfIdle() {
  if (is_awaited() || !spawning_.empty() || starting_) {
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
  if (!is_awaited() && Clock::now() < rest_until_) return;
  Result<> outcome;
  // The old server works on until its successor is ready.
  if (!starting_ && (!serving_ || serving_->spawn_count() >= options_.recycle_after)) {
    outcome = StartServer();
  }
  while (outcome && serving_ && spawning_.size() < kMaxSpawning &&
         spares_.size() + spawning_.size() < options_.spares + waiters_.size()) {
    outcome = SpawnSpare();
  }
  while (outcome && serving_ && spawning_.size() < kMaxSpawning && !orders_.empty())
    outcome = SpawnOrdered();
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

Result<> SandboxPool::SpawnSpare() {
  // When more than one is missing, the CPU is better spent on making the next.
  const bool rehearse = !is_awaited() && spares_.size() + 1 == options_.spares;
  return Spawn(rehearse, "", std::bind_front(&SandboxPool::OnSpawned, this, generation_));
}

// A failure may be the folder's, so it is not held against the server.
Result<> SandboxPool::SpawnOrdered() {
  const Ordered& order = orders_.front();
  if (!order.taken.expired()) {
    TRY(Spawn(false, order.code_folder, [this, taken = order.taken](Result<Sandbox> sandbox) {
      RefillNow();
      if (const auto take = taken.lock()) (*take)(std::move(sandbox));
    }));
  }
  orders_.pop_front();
  return {};
}

Result<> SandboxPool::Spawn(bool rehearse, std::string_view code_folder, Taken taken) {
  Slots::Lease slot = TRY(slots_.Acquire());
  const auto entry = spawning_.emplace(spawning_.end());
  auto spawn =
      serving_->Spawn(std::move(slot), rehearse, code_folder,
                      [this, entry, taken = std::move(taken)](Result<Sandbox> sandbox) mutable {
                        spawning_.erase(entry);
                        taken(std::move(sandbox));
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
    if (is_awaited()) RefillNow();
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
  const auto failure = Unavailable("no " + options_.name + " sandbox: " + error.message);
  for (std::size_t left = waiters_.size(); left > 0 && !waiters_.empty(); --left) Deliver(failure);
  for (const Ordered& order : std::exchange(orders_, {})) {
    if (const auto take = order.taken.lock()) (*take)(failure);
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
