// Keeps a few sandboxes of one runtime ready ahead of demand, and a fork server alive to make
// them: started on first use, replaced when it dies or has made enough.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <string>

#include "backend/native/fork_server.h"

namespace sandlot {

class SandboxPool {
 public:
  struct Options {
    std::string name;
    std::uint32_t program = 0;
    std::uint64_t spares = 0;
    std::uint64_t recycle_after = 0;
    MiB disk;
    std::optional<Seconds> idle_time;  // After this long without a run, it frees its memory.
  };
  using Taken = std::move_only_function<void(Result<Sandbox>)>;

  SandboxPool(EventLoop& loop, Launcher& launcher, Slots& slots, Options options);

  // Starts the server, unless it is running or has just kept failing.
  void Warm();
  bool warm() const { return serving_ != nullptr || !spares_.empty(); }

  std::optional<Sandbox> TakeSpare();

  // For when there is no spare. `taken` is never called before this returns.
  std::unique_ptr<Operation> Await(Taken taken);

  // The same for one that sees that code folder, which must be made to order.
  std::unique_ptr<Operation> Order(std::string code_folder, Taken taken);

  // Making a sandbox competes with the run that took the last, so it is best left until that run
  // has been answered. This says that one has.
  void RefillNow();

 private:
  class Waiter;

  struct Ordered {
    std::string code_folder;
    std::weak_ptr<Taken> taken;
  };

  void Refill();
  void StopIfIdle();
  Result<> StartServer();
  Result<> Spawn(bool rehearse, std::string_view code_folder, Taken taken);
  Result<> SpawnSpare();
  Result<> SpawnOrdered();
  bool is_awaited() const { return !waiters_.empty() || !orders_.empty(); }
  void OnServerReady();
  void OnSpawned(std::uint64_t generation, Result<Sandbox> sandbox);
  void OnFailure(const Error& error);
  void Deliver(Result<Sandbox> sandbox);

  EventLoop& loop_;
  Launcher& launcher_;
  Slots& slots_;
  Options options_;
  std::unique_ptr<ForkServer> serving_;
  std::unique_ptr<ForkServer> starting_;
  std::uint64_t generation_ = 0;  // Counts the servers that became ready.
  int failures_in_a_row_ = 0;
  Clock::time_point rest_until_;
  std::list<std::unique_ptr<Operation>> spawning_;
  std::deque<Sandbox> spares_;
  std::list<Waiter*> waiters_;
  std::deque<Ordered> orders_;
  Timer refill_;
  Timer idle_;
};

}  // namespace sandlot
