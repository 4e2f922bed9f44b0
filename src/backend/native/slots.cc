#include "backend/native/slots.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "jail/cgroup_files.h"

namespace sandlot {
namespace {

constexpr MiB kNegligibleCharge{4};
constexpr Milliseconds kChargeLookInterval{10};
constexpr int kMostChargeLooks = 500;
constexpr std::size_t kMostResting = 128;  // Or runs could use up the slots that there may be.
constexpr std::size_t kFreeSlotsKept = 16;
constexpr Seconds kLongestIdleness{30};
constexpr Milliseconds kRetiringInterval{10};  // Each holds up the loop for a moment.

// What the kernel could not take back at once to make room for a run. Nothing, if that is little.
std::uint64_t PinnedBytes(const Slot& slot) {
  const std::uint64_t charged = slot.ledger ? 0 : slot.CurrentMemory();
  if (charged < kNegligibleCharge.bytes()) return 0;
  return charged - std::min(charged, CgroupMeter::CachedMemory(slot.cgroups));
}

}  // namespace

void Kill(const UniqueFd& pidfd) {
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0);
}

Slots::Lease::~Lease() {
  if (slot_) slots_->Release(std::move(slot_), std::move(init_));
}

Ledger::Entries Slot::ReadLedger() const {
  Ledger read;
  if (ledger) std::ignore = ::pread(ledger.get(), &read, sizeof read, 0);
  return read.entries;
}

CgroupMeter::Reading Slot::Read() const {
  if (!ledger) return meter.Read();
  const Ledger::Entries entries = ReadLedger();
  const std::uint64_t kills = entries.was_over_memory ? 1 : 0;
  return {.cpu = std::chrono::microseconds(entries.cpu_microseconds),
          .memory_kills = kills,
          .memory_limit_hits = kills};
}

std::uint64_t Slot::CurrentMemory() const {
  return ledger ? ReadLedger().memory_bytes : meter.CurrentMemory();
}

void Slot::DivideCpuShare(std::uint32_t divisor) {
  if (divisor != cpu_divisor && SetCpuShare(cgroups, meter.v1(), divisor)) cpu_divisor = divisor;
}

Result<> Slots::Lease::LimitMemory(MiB memory) {
  if (slot_->memory == memory) return {};
  slot_->memory = {};  // Unknown, if this fails half way.
  if (const std::uint64_t bytes = memory.bytes(); !slot_->ledger) {
    TRY(slots_->launcher_.LimitSlot(slot_->number, memory));
  } else if (::pwrite(slot_->ledger.get(), &bytes, sizeof bytes, 0) < 0) {
    return SystemError("write a ledger");
  }
  slot_->memory = memory;
  return {};
}

Slots::Slots(EventLoop& loop, Launcher& launcher, Seconds idle_time)
    : loop_(loop),
      launcher_(launcher),
      idle_time_(std::min(idle_time, kLongestIdleness)),
      retiring_(loop) {}

Result<Slot> Slots::Make() {
  if (retired_numbers_.empty()) retired_numbers_.push_back(numbers_used_++);
  Slot slot{.number = retired_numbers_.back()};
  if (launcher_.is_basic()) {
    slot.ledger = UniqueFd(::memfd_create("ledger", MFD_CLOEXEC));
    if (!slot.ledger) return SystemError("make a ledger");
  } else {
    slot.cgroups = TRY(launcher_.MakeSlot(slot.number));
    slot.meter = TRY(CgroupMeter::Open(slot.cgroups));
    slot.memory = launcher_.slot_memory();
  }
  retired_numbers_.pop_back();
  return slot;
}

Result<Slots::Lease> Slots::Acquire() {
  if (free_.empty()) free_.emplace_back(std::make_unique<Slot>(TRY(Make())));
  Lease lease(*this, std::move(free_.back().slot));
  free_.pop_back();
  return lease;
}

void Slots::Release(std::unique_ptr<Slot> slot, UniqueFd init) {
  if (!init) return Free(std::move(slot));
  // A warden ends its sandbox when the result pipe is closed, and must live to clear up.
  if (!slot->ledger) Kill(init);
  // A PID 1 counts as ended only when every other process of its namespace has.
  const auto entry = emptying_.emplace(emptying_.end(), loop_, std::move(init), std::move(slot));
  entry->init.WhenReadable([this, entry] { FreeOnceUncharged(entry, kMostChargeLooks); });
}

// The kernel frees an ipc namespace, and sockets that hold each other, some time after the last
// process. Until then their memory would count against the next run.
void Slots::FreeOnceUncharged(std::list<Emptying>::iterator entry, int looks_left) {
  Slot& slot = *entry->slot;
  const std::uint64_t pinned = PinnedBytes(slot);
  if (looks_left > 0 && emptying_.size() <= kMostResting &&
      pinned > slot.lasting_bytes + kNegligibleCharge.bytes()) {
    return entry->next_look.Start(kChargeLookInterval, [this, entry, looks_left] {
      FreeOnceUncharged(entry, looks_left - 1);
    });
  }
  // Such as the cache of names, which the counters do not tell apart.
  slot.lasting_bytes = looks_left == 0 ? pinned : std::min(slot.lasting_bytes, pinned);
  Free(std::move(entry->slot));
  emptying_.erase(entry);
}

void Slots::Free(std::unique_ptr<Slot> slot) {
  free_.emplace_back(std::move(slot));
  if (free_.size() > kFreeSlotsKept && !retiring_.pending())
    retiring_.Start(idle_time_, [this] { RetireIdle(); });
}

void Slots::RetireIdle() {
  if (free_.size() <= kFreeSlotsKept) return;
  const Seconds left = idle_time_ - (Clock::now() - free_.front().since);
  if (left <= Seconds()) {
    const std::uint32_t number = free_.front().slot->number;
    free_.pop_front();
    // Cgroups that stay have the state of their last run, so their number is not used again.
    if (launcher_.is_basic() || launcher_.RemoveSlot(number)) retired_numbers_.push_back(number);
  }
  retiring_.Start(std::max<Seconds>(left, kRetiringInterval), [this] { RetireIdle(); });
}

}  // namespace sandlot
