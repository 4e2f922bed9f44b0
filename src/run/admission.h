// Lets a bounded number of runs proceed, and gives each project a bounded queue of its own. A free
// place goes to the waiting project that has the fewest runs going, so none can crowd out another.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

#include "base/event_loop.h"
#include "project/projects.h"

namespace sandlot {

struct AdmissionLimits {
  std::uint64_t concurrency = 0;
  std::uint64_t project_concurrency = 0;  // 0 for all of `concurrency`.
  std::uint64_t queue = 1000;
  MiB queue_size{512};
};

class Admission {
  struct Lane;

 public:
  // A place among the running or in a queue, given up on destruction.
  class Ticket {
   public:
    Ticket(Admission& admission, Lane& lane) : admission_(admission), lane_(lane) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool admitted() const { return !on_turn_; }

   private:
    friend class Admission;

    Admission& admission_;
    Lane& lane_;
    std::list<Ticket*>::iterator place_;
    std::uint64_t bytes_ = 0;
    Callback on_turn_;
  };

  Admission(EventLoop& loop, const AdmissionLimits& limits) : limits_(limits), advance_(loop) {}

  // Fails with kBusy if the project's queue is full. Unless the ticket is admitted at once,
  // `on_turn` is called when it is.
  Result<std::unique_ptr<Ticket>> Enter(const Project& project, std::uint64_t bytes,
                                        Callback on_turn);

  struct Load {
    std::uint64_t running = 0;
    std::uint64_t queued = 0;
  };
  Load LoadOf(const std::string& project) const;

  std::uint64_t running() const { return running_; }
  std::uint64_t queued() const { return queued_; }
  const AdmissionLimits& limits() const { return limits_; }

 private:
  struct Lane {
    std::string name;
    std::uint64_t limit = 0;
    std::uint64_t running = 0;
    std::uint64_t last_turn = 0;
    std::uint64_t queued_bytes = 0;
    std::list<Ticket*> queue;
  };

  std::uint64_t FreePlaces(const Lane& lane) const;
  bool HasRoom(const Lane& lane) const { return FreePlaces(lane) > 0; }
  void Admit(Lane& lane);
  void Dequeue(Ticket& ticket);
  void ForgetIfUnused(const Lane& lane);
  void AdvanceSoon();
  Lane* NextLane();

  AdmissionLimits limits_;
  std::uint64_t running_ = 0;
  std::uint64_t queued_ = 0;
  std::uint64_t turns_ = 0;
  std::map<std::string, Lane> lanes_;
  Timer advance_;
};

}  // namespace sandlot
