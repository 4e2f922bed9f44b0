#include "run/admission.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandlot {

Admission::Ticket::~Ticket() {
  if (admitted()) {
    --admission_.running_;
    --lane_.running;
    admission_.AdvanceSoon();
  } else {
    admission_.Dequeue(*this);
  }
  admission_.ForgetIfUnused(lane_);
}

Result<std::unique_ptr<Admission::Ticket>> Admission::Enter(const Project& project,
                                                            std::uint64_t bytes, Callback on_turn) {
  Lane& lane = lanes_.try_emplace(project.name, project.name).first->second;
  lane.limit = project.concurrency > 0 ? project.concurrency : limits_.project_concurrency;
  if (lane.queue.empty() && HasRoom(lane) && !advance_.pending()) {
    Admit(lane);
    return std::make_unique<Ticket>(*this, lane);
  }
  // Some of those in the queue may only be waiting for the loop's next turn.
  if (lane.queue.size() >= limits_.queue + FreePlaces(lane)) {
    const bool is_own_limit = running_ < limits_.concurrency;
    return Fail(fmt::format("{} runs are going ({}) and {} waiting (runs.queue)",
                            is_own_limit ? lane.running : running_,
                            is_own_limit ? "the project's concurrency" : "runs.concurrency",
                            lane.queue.size()),
                ErrorKind::kBusy);
  }
  if (lane.queued_bytes + bytes > limits_.queue_size.bytes()) {
    return Fail(fmt::format("the waiting runs would take more than {} MiB (runs.queue_mib)",
                            limits_.queue_size.count),
                ErrorKind::kBusy);
  }
  auto ticket = std::make_unique<Ticket>(*this, lane);
  ticket->place_ = lane.queue.insert(lane.queue.end(), ticket.get());
  ticket->bytes_ = bytes;
  ticket->on_turn_ = std::move(on_turn);
  lane.queued_bytes += bytes;
  ++queued_;
  if (HasRoom(lane)) AdvanceSoon();  // Its limit may have been raised.
  return ticket;
}

Admission::Load Admission::LoadOf(const std::string& project) const {
  const auto lane = lanes_.find(project);
  if (lane == lanes_.end()) return {};
  return {.running = lane->second.running, .queued = lane->second.queue.size()};
}

std::uint64_t Admission::FreePlaces(const Lane& lane) const {
  const std::uint64_t of_all = limits_.concurrency - running_;
  if (lane.limit == 0) return of_all;
  return std::min(of_all, lane.limit - std::min(lane.limit, lane.running));
}

void Admission::Admit(Lane& lane) {
  ++running_;
  ++lane.running;
  lane.last_turn = ++turns_;
}

void Admission::Dequeue(Ticket& ticket) {
  ticket.lane_.queue.erase(ticket.place_);
  ticket.lane_.queued_bytes -= ticket.bytes_;
  --queued_;
}

void Admission::ForgetIfUnused(const Lane& lane) {
  if (lane.running == 0 && lane.queue.empty()) lanes_.erase(lanes_.find(lane.name));
}

// Not at once: a ticket's owner may be one of many that are being torn down together.
void Admission::AdvanceSoon() {
  if (queued_ == 0 || advance_.pending()) return;
  advance_.Start({}, [this] {
    while (Lane* lane = NextLane()) {
      Ticket& next = *lane->queue.front();
      Dequeue(next);
      Admit(*lane);
      std::exchange(next.on_turn_, nullptr)();
    }
  });
}

Admission::Lane* Admission::NextLane() {
  const auto rank = [](const Lane& lane) { return std::pair(lane.running, lane.last_turn); };
  Lane* best = nullptr;
  for (auto& [project, lane] : lanes_) {
    if (!lane.queue.empty() && HasRoom(lane) && (best == nullptr || rank(lane) < rank(*best))) {
      best = &lane;
    }
  }
  return best;
}

}  // namespace sandlot
