// Threads for what would block the event loop: the disk, the database, name lookups. They start
// when first needed, and so inherit the privileges that the process has by then.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>

#include "base/event_loop.h"

namespace sandlot {

class Workers {
 public:
  Workers(EventLoop& loop, std::size_t most_threads);

  ~Workers();

  // Waits for all the work that was posted. Destruction does too.
  void Drain();

  void Post(Callback work);

  // Calls `work` on a thread, then `done` with its result on the loop. Destroying the operation
  // cannot stop work that has begun, so `work` must own what it uses or outlive this object.
  template <class Work, class Done>
  std::unique_ptr<Operation> Run(Work work, Done done) {
    auto result = std::make_shared<std::optional<std::invoke_result_t<Work>>>();
    return Schedule([work = std::move(work), result]() mutable { result->emplace(work()); },
                    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
                    [done = std::move(done), result]() mutable { done(std::move(**result)); });
  }

 private:
  struct State;

  std::unique_ptr<Operation> Schedule(Callback work, Callback done);

  EventLoop& loop_;
  std::unique_ptr<State> state_;
};

}  // namespace sandlot
