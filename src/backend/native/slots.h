// A slot is the part of a sandbox that is too slow to make for every run: a uid, cgroups and a
// network namespace. It serves one sandbox at a time, and the next only when that one is gone.
// Those that a burst has called for are given up again once they are idle.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "base/event_loop.h"
#include "channel/spawn.h"
#include "jail/cgroup_meter.h"
#include "jail/launcher.h"

namespace sandlot {

struct Slot {
  CgroupMeter::Reading Read() const;
  std::uint64_t CurrentMemory() const;
  Ledger::Entries ReadLedger() const;          // Empty if it has cgroups.
  void DivideCpuShare(std::uint32_t divisor);  // Does nothing if it has none.

  std::uint32_t number = 0;
  MiB memory;
  std::uint64_t lasting_bytes = 0;  // What stayed charged to it however long it was empty.
  std::uint32_t cpu_divisor = 1;
  Descriptors cgroups;
  CgroupMeter meter;
  UniqueFd ledger;   // With basic isolation, in place of those two and the next.
  UniqueFd network;  // Empty until its first sandbox has made one.
};

class Slots {
 public:
  // A slot on loan. Destroying it kills the sandbox in it.
  class Lease {
   public:
    Lease(Slots& slots, std::unique_ptr<Slot> slot) : slots_(&slots), slot_(std::move(slot)) {}
    Lease(Lease&&) = default;
    ~Lease();

    Slot& operator*() const { return *slot_; }
    Slot* operator->() const { return slot_.get(); }

    // Takes a pidfd of the sandbox's PID 1, or of its warden.
    void Occupy(UniqueFd init) { init_ = std::move(init); }

    Result<> LimitMemory(MiB memory);
    // For a slot that may hold a process which we cannot reach.
    void NeverReuse() { slot_.reset(); }

   private:
    Slots* slots_;
    std::unique_ptr<Slot> slot_;
    UniqueFd init_;
  };

  Slots(EventLoop& loop, Launcher& launcher, Seconds idle_time);

  Result<Lease> Acquire();

 private:
  struct Emptying {
    Emptying(EventLoop& loop, UniqueFd init, std::unique_ptr<Slot> slot)
        : init(loop, std::move(init)), next_look(loop), slot(std::move(slot)) {}

    Watch init;
    Timer next_look;
    std::unique_ptr<Slot> slot;
  };

  struct Idle {
    std::unique_ptr<Slot> slot;
    Clock::time_point since = Clock::now();
  };

  Result<Slot> Make();
  void Release(std::unique_ptr<Slot> slot, UniqueFd init);
  void FreeOnceUncharged(std::list<Emptying>::iterator entry, int looks_left);
  void Free(std::unique_ptr<Slot> slot);
  void RetireIdle();

  EventLoop& loop_;
  Launcher& launcher_;
  Seconds idle_time_;
  std::uint32_t numbers_used_ = 0;
  std::vector<std::uint32_t> retired_numbers_;
  std::deque<Idle> free_;  // The newest is last, and is taken first.
  std::list<Emptying> emptying_;
  Timer retiring_;
};

void Kill(const UniqueFd& pidfd);

}  // namespace sandlot
