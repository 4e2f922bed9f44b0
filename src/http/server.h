// Accepts HTTP/1.1 connections and owns them.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "base/event_loop.h"
#include "http/connection.h"

namespace sandlot {

class HttpServer {
 public:
  // Connections past `max_connections` wait in the kernel's queue.
  HttpServer(EventLoop& loop, UniqueFd listener, const Router& router, MiB max_body,
             std::size_t max_connections);

  // Stops accepting, and calls back when every request that had begun has been answered. Those
  // still running after `patience` get 503. A second call only shortens the patience.
  void Drain(Seconds patience, Callback drained);

 private:
  void Accept();
  void OnClosed();

  EventLoop& loop_;
  const Router& router_;
  MiB max_body_;
  std::size_t max_connections_;
  std::optional<Watch> listener_;
  Timer timer_;
  Callback drained_;
  std::list<std::unique_ptr<HttpConnection>> connections_;
};

}  // namespace sandlot
