// The daemon's one thread of work, and the things that it waits for. Every wait belongs to an
// object; once that object is destroyed its callback never runs. This header keeps Asio out of
// the files that use it.
#pragma once

#include <functional>
#include <memory>

#include "base/unique_fd.h"
#include "base/units.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace sandlot {

using Callback = std::move_only_function<void()>;

// Work in progress. Destroying it stops the work, and its callback is not called. The callback
// itself may destroy it.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;
};

// Work that goes through several operations, each put here by the callback of the last.
struct Staged final : Operation {
  std::unique_ptr<Operation> stage;
};

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Runs callbacks until Stop is called. May be called again afterwards.
  void Run();
  void Stop();

  // Calls back on the loop's thread. Unlike all else here, it may be called from any thread.
  void Post(Callback callback);

  // Calls `callback` on every SIGINT and SIGTERM.
  void OnTerminationSignal(Callback callback);

  boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  // Calls back once, in place of any earlier callback. A zero delay means "after this one".
  void Start(Seconds delay, Callback callback);
  void Cancel();
  bool pending() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back after the current callback, for an answer that must not come before its call returns.
std::unique_ptr<Operation> Soon(EventLoop& loop, Callback callback);

// Owns a descriptor, which it makes non-blocking.
class Watch {
 public:
  Watch(EventLoop& loop, UniqueFd fd);
  ~Watch();

  // Each calls back once, never spuriously, in place of its own earlier callback.
  void WhenReadable(Callback callback);
  void WhenWritable(Callback callback);
  void Cancel();  // Both.

  int fd() const;

  // Gives the descriptor back, after which this is of no use.
  UniqueFd Release();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sandlot
