// Lets a bounded number of runs proceed, and queues a bounded number more in order of arrival.
#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "base/event_loop.h"
#include "base/result.h"

namespace sandlot {

struct AdmissionLimits {
  std::uint64_t concurrency = 0;
  std::uint64_t queue = 1000;
  MiB queue_size{512};
};

class Admission {
 public:
  // A place among the running or in the queue, given up on destruction.
  class Ticket {
   public:
    explicit Ticket(Admission& admission) : admission_(admission) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool admitted() const { return !on_turn_; }

   private:
    friend class Admission;

    Admission& admission_;
    std::list<Ticket*>::iterator place_;
    std::uint64_t bytes_ = 0;
    Callback on_turn_;
  };

  Admission(EventLoop& loop, const AdmissionLimits& limits) : limits_(limits), advance_(loop) {}

  // Fails with kBusy if the queue is full. Unless the ticket is admitted at once, `on_turn` is
  // called when it is.
  Result<std::unique_ptr<Ticket>> Enter(std::uint64_t bytes, Callback on_turn);

 private:
  void Dequeue(Ticket& ticket);
  void Advance();

  AdmissionLimits limits_;
  std::uint64_t running_ = 0;
  std::uint64_t queued_bytes_ = 0;
  std::list<Ticket*> queue_;
  Timer advance_;
};

}  // namespace sandlot
