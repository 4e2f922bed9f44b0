#include "backend/native/slots.h"

#include <sys/syscall.h>

#include <csignal>

namespace sandlot {

void Kill(const UniqueFd& pidfd) {
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0);
}

Slots::Lease::~Lease() {
  if (slot_) slots_->Release(std::move(slot_), std::move(init_));
}

Result<Slots::Lease> Slots::Acquire() {
  if (free_.empty()) {
    Descriptors cgroups = TRY(launcher_.MakeSlot(made_));
    CgroupMeter meter = TRY(CgroupMeter::Open(cgroups));
    free_.push_back(std::make_unique<Slot>(
        Slot{.number = made_++, .cgroups = std::move(cgroups), .meter = std::move(meter)}));
  }
  Lease lease(*this, std::move(free_.back()));
  free_.pop_back();
  return lease;
}

void Slots::Release(std::unique_ptr<Slot> slot, UniqueFd init) {
  if (!init) {
    free_.push_back(std::move(slot));
    return;
  }
  Kill(init);
  // A PID 1 counts as ended only when every other process of its namespace has.
  const auto entry = emptying_.emplace(emptying_.end(), loop_, std::move(init), std::move(slot));
  entry->init.WhenReadable([this, entry] {
    free_.push_back(std::move(entry->slot));
    emptying_.erase(entry);
  });
}

}  // namespace sandlot
