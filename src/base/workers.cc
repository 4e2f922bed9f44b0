#include "base/workers.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace sandlot {
namespace {

class Scheduled final : public Operation {
 public:
  struct Shared {
    std::atomic<bool> wanted = true;
    Callback done;  // For the loop's thread alone.
  };

  explicit Scheduled(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}
  ~Scheduled() override {
    shared_->wanted = false;
    shared_->done = nullptr;
  }

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace

struct Workers::State {
  void Serve() {
    for (std::unique_lock lock(mutex);; lock.lock()) {
      ++idle;
      wake.wait(lock, [this] { return stopping || !queue.empty(); });
      --idle;
      if (queue.empty()) return;
      Callback work = std::move(queue.front());
      queue.pop_front();
      lock.unlock();
      std::exchange(work, nullptr)();
    }
  }

  std::size_t most_threads = 0;
  std::mutex mutex;
  std::condition_variable wake;
  std::deque<Callback> queue;
  std::size_t idle = 0;
  bool stopping = false;
  std::vector<std::thread> threads;
};

Workers::Workers(EventLoop& loop, std::size_t most_threads)
    : loop_(loop), state_(std::make_unique<State>(most_threads)) {}

Workers::~Workers() { Drain(); }

void Workers::Drain() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->wake.notify_all();
  for (std::thread& thread : state_->threads) thread.join();
  state_->threads.clear();
  state_->stopping = false;
}

void Workers::Post(Callback work) {
  const std::lock_guard lock(state_->mutex);
  state_->queue.push_back(std::move(work));
  if (state_->queue.size() > state_->idle && state_->threads.size() < state_->most_threads) {
    try {
      state_->threads.emplace_back(&State::Serve, state_.get());
    } catch (const std::system_error&) {
      if (state_->threads.empty()) throw;  // At a limit on processes, the others must do.
    }
  }
  state_->wake.notify_one();
}

std::unique_ptr<Operation> Workers::Schedule(Callback work, Callback done) {
  auto shared = std::make_shared<Scheduled::Shared>(true, std::move(done));
  Post([&loop = loop_, shared, work = std::move(work)]() mutable {
    if (!shared->wanted) return;
    std::exchange(work, nullptr)();
    loop.Post([shared] {
      if (Callback callback = std::exchange(shared->done, nullptr)) callback();
    });
  });
  return std::make_unique<Scheduled>(std::move(shared));
}

}  // namespace sandlot
