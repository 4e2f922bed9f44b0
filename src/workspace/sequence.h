// Asynchronous stages, one after another, until one fails.
#pragma once

#include <deque>

#include "workspace/context.h"

namespace sandlot {

class Sequence final : public Operation {
 public:
  // It may not call back before it returns. With null, it is finished already.
  using Stage = std::move_only_function<Result<std::unique_ptr<Operation>>(Done<>)>;

  // It starts from the loop, so stages can be added until then, and by other stages later.
  Sequence(EventLoop& loop, Done<> done);

  void Add(Stage stage) { stages_.push_back(std::move(stage)); }

 private:
  void Continue(Result<> result);

  std::deque<Stage> stages_;
  Done<> done_;
  std::unique_ptr<Operation> current_;
};

// Has `keep` take the value, and passes on only success or failure.
template <class T>
Done<T> Keeping(Done<> done, auto keep) {
  return [done = std::move(done), keep = std::move(keep)](Result<T> result) mutable {
    if (!result) return done(std::unexpected(result.error()));
    keep(*std::move(result));
    done({});
  };
}

}  // namespace sandlot
