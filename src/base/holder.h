// Keeps a callback for as long as its caller is interested. Whoever calls it has a weak pointer.
#pragma once

#include <memory>

#include "base/event_loop.h"

namespace sandlot {

template <class T>
std::unique_ptr<Operation> Hold(T value, std::weak_ptr<T>& reference) {
  struct Holder final : Operation {
    std::shared_ptr<T> held;
  };
  auto holder = std::make_unique<Holder>();
  reference = holder->held = std::make_shared<T>(std::move(value));
  return holder;
}

}  // namespace sandlot
