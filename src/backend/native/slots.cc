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

Result<Slot> Slots::Make() {
  Slot slot{.number = made_};
  if (launcher_.is_basic()) {
    slot.ledger = UniqueFd(::memfd_create("ledger", MFD_CLOEXEC));
    if (!slot.ledger) return SystemError("make a ledger");
  } else {
    slot.cgroups = TRY(launcher_.MakeSlot(made_));
    slot.meter = TRY(CgroupMeter::Open(slot.cgroups));
    slot.memory = launcher_.slot_memory();
  }
  ++made_;
  return slot;
}

Result<Slots::Lease> Slots::Acquire() {
  if (free_.empty()) free_.push_back(std::make_unique<Slot>(TRY(Make())));
  Lease lease(*this, std::move(free_.back()));
  free_.pop_back();
  return lease;
}

void Slots::Release(std::unique_ptr<Slot> slot, UniqueFd init) {
  if (!init) {
    free_.push_back(std::move(slot));
    return;
  }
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
  free_.push_back(std::move(entry->slot));
  emptying_.erase(entry);
}

}  // namespace sandlot
