#include "workspace/sequence.h"

namespace sandlot {

Sequence::Sequence(EventLoop& loop, Done<> done)
    : done_(std::move(done)), current_(Soon(loop, [this] { Continue({}); })) {}

void Sequence::Continue(Result<> result) {
  current_.reset();
  while (result && !stages_.empty()) {
    Stage stage = std::move(stages_.front());
    stages_.pop_front();
    Result<std::unique_ptr<Operation>> started = stage(std::bind_front(&Sequence::Continue, this));
    if (!started) {
      result = std::unexpected(started.error());
    } else if (*started) {
      current_ = *std::move(started);
      return;
    }
  }
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace sandlot
