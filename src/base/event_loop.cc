#include "base/event_loop.h"

#include <fcntl.h>
#include <poll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <optional>

#include "base/holder.h"

namespace sandlot {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Descriptor = asio::posix::basic_stream_descriptor<Executor>;

// A callback may destroy its own owner, so it runs from the stack.
void Fire(Callback& stored) {
  if (Callback callback = std::exchange(stored, nullptr)) callback();
}

}  // namespace

struct EventLoop::State {
  void AwaitSignal(asio::signal_set& set) {
    set.async_wait([this, &set](const boost::system::error_code& error, int) {
      if (error) return;
      AwaitSignal(set);
      on_signal();
    });
  }

  asio::io_context context{1};
  std::optional<asio::signal_set> signals;
  Callback on_signal;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::Run() {
  const auto keep_running = asio::make_work_guard(state_->context);
  state_->context.restart();
  state_->context.run();
}

void EventLoop::Stop() { state_->context.stop(); }

void EventLoop::Post(Callback callback) { asio::post(state_->context, std::move(callback)); }

void EventLoop::OnTerminationSignal(Callback callback) {
  state_->on_signal = std::move(callback);
  state_->AwaitSignal(state_->signals.emplace(state_->context, SIGINT, SIGTERM));
}

asio::io_context& EventLoop::context() { return state_->context; }

struct Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}

  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
  Callback callback;
  std::uint64_t generation = 0;  // Asio cannot withdraw an expiry that it has already queued.
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.context())) {}
// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer has no way to fail.
Timer::~Timer() { Cancel(); }

void Timer::Start(Seconds delay, Callback callback) {
  state_->callback = std::move(callback);
  state_->timer.expires_after(std::chrono::ceil<Clock::duration>(delay));
  state_->timer.async_wait([state = state_, generation = ++state_->generation](const auto&) {
    if (generation == state->generation) Fire(state->callback);
  });
}

void Timer::Cancel() {
  state_->callback = nullptr;
  state_->timer.cancel();
}

bool Timer::pending() const { return static_cast<bool>(state_->callback); }

std::unique_ptr<Operation> Soon(EventLoop& loop, Callback callback) {
  std::weak_ptr<Callback> held;
  std::unique_ptr<Operation> operation = Hold(std::move(callback), held);
  loop.Post([held] {
    if (const auto wanted = held.lock()) (*wanted)();
  });
  return operation;
}

struct Watch::State {
  struct Wait {
    Callback callback;
    bool queued = false;  // Asio cannot withdraw one direction alone, so its wait is reused.
  };

  State(asio::io_context& context, int fd) : descriptor(context, fd) {}

  static void Await(const std::shared_ptr<State>& self, Descriptor::wait_type event) {
    if (std::exchange(self->WaitFor(event).queued, true)) return;
    self->descriptor.async_wait(event, [self, event](const auto&) {
      Wait& wait = self->WaitFor(event);
      wait.queued = false;
      if (!wait.callback) return;
      if (self->IsReady(event)) return Fire(wait.callback);
      Await(self, event);
    });
  }

  Wait& WaitFor(Descriptor::wait_type event) {
    return event == Descriptor::wait_write ? write : read;
  }

  // Asio may hand the last event of a closed descriptor to the next one that is opened.
  bool IsReady(Descriptor::wait_type event) {
    pollfd probe{.fd = descriptor.native_handle(), .events = POLLIN};
    if (event == Descriptor::wait_write) probe.events = POLLOUT;
    return ::poll(&probe, 1, 0) > 0;
  }

  Descriptor descriptor;
  Wait read;
  Wait write;
};

Watch::Watch(EventLoop& loop, UniqueFd fd) {
  ::fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  state_ = std::make_shared<State>(loop.context(), fd.Release());
}

Watch::~Watch() {
  Cancel();
  boost::system::error_code ignored;
  std::ignore = state_->descriptor.close(ignored);
}

void Watch::WhenReadable(Callback callback) {
  state_->read.callback = std::move(callback);
  State::Await(state_, Descriptor::wait_read);
}

void Watch::WhenWritable(Callback callback) {
  state_->write.callback = std::move(callback);
  State::Await(state_, Descriptor::wait_write);
}

void Watch::Cancel() {
  state_->read.callback = nullptr;
  state_->write.callback = nullptr;
}

UniqueFd Watch::Release() {
  Cancel();
  return UniqueFd(state_->descriptor.release());
}

int Watch::fd() const { return state_->descriptor.native_handle(); }

}  // namespace sandlot
