// For callers outside the event loop.
#pragma once

#include "base/event_loop.h"
#include "base/result.h"

namespace sandlot {

// Gives `start` a callback, and runs the loop until that is called or something else stops it.
// `start` returns an operation, or a Result of one.
template <class T>
Result<T> Await(EventLoop& loop, auto start) {
  Result<T> answer = Fail("interrupted", ErrorKind::kUnavailable);
  const auto operation = TRY(Result<std::unique_ptr<Operation>>(start([&](Result<T> result) {
    answer = std::move(result);
    loop.Stop();
  })));
  loop.Run();
  return answer;
}

}  // namespace sandlot
