#include "run/admission.h"

#include <fmt/core.h>

namespace sandlot {

Admission::Ticket::~Ticket() {
  if (!admitted()) {
    admission_.Dequeue(*this);
    return;
  }
  --admission_.running_;
  // Not at once: our owner may be one of many that are being torn down together.
  if (!admission_.queue_.empty() && !admission_.advance_.pending()) {
    admission_.advance_.Start({}, [&admission = admission_] { admission.Advance(); });
  }
}

Result<std::unique_ptr<Admission::Ticket>> Admission::Enter(std::uint64_t bytes, Callback on_turn) {
  if (queue_.empty() && running_ < limits_.concurrency) {
    ++running_;
    return std::make_unique<Ticket>(*this);
  }
  if (queue_.size() >= limits_.queue) {
    return Fail(fmt::format("{} runs are going (runs.concurrency) and {} waiting (runs.queue)",
                            running_, queue_.size()),
                ErrorKind::kBusy);
  }
  if (queued_bytes_ + bytes > limits_.queue_size.bytes()) {
    return Fail(fmt::format("the waiting runs would take more than {} MiB (runs.queue_mib)",
                            limits_.queue_size.count),
                ErrorKind::kBusy);
  }
  auto ticket = std::make_unique<Ticket>(*this);
  ticket->place_ = queue_.insert(queue_.end(), ticket.get());
  ticket->bytes_ = bytes;
  ticket->on_turn_ = std::move(on_turn);
  queued_bytes_ += bytes;
  return ticket;
}

void Admission::Dequeue(Ticket& ticket) {
  queue_.erase(ticket.place_);
  queued_bytes_ -= ticket.bytes_;
}

void Admission::Advance() {
  while (!queue_.empty() && running_ < limits_.concurrency) {
    Ticket& next = *queue_.front();
    Dequeue(next);
    ++running_;
    std::exchange(next.on_turn_, nullptr)();
  }
}

}  // namespace sandlot
