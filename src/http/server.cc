#include "http/server.h"

#include <sys/socket.h>

namespace sandlot {
namespace {

constexpr Milliseconds kAcceptPause{20};
constexpr Seconds kLastWords{1};

}  // namespace

HttpServer::HttpServer(EventLoop& loop, UniqueFd listener, const Router& router, MiB max_body,
                       std::size_t max_connections)
    : loop_(loop),
      router_(router),
      max_body_(max_body),
      max_connections_(max_connections),
      listener_(std::in_place, loop, std::move(listener)),
      timer_(loop) {
  Accept();
}

void HttpServer::Accept() {
  if (!listener_) return;
  while (connections_.size() < max_connections_) {
    UniqueFd socket(::accept4(listener_->fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket && errno == EAGAIN) {
      listener_->WhenReadable([this] { Accept(); });
      return;
    }
    if (!socket) break;
    const auto entry = connections_.emplace(connections_.end());
    *entry = HttpConnection::Serve(loop_, std::move(socket), router_, max_body_, [this, entry] {
      connections_.erase(entry);
      OnClosed();
    });
  }
  timer_.Start(kAcceptPause, [this] { Accept(); });
}

void HttpServer::OnClosed() {
  if (connections_.empty() && drained_) std::exchange(drained_, nullptr)();
}

void HttpServer::Drain(Seconds patience, Callback drained) {
  listener_.reset();
  drained_ = std::move(drained);
  std::erase_if(connections_, [](const auto& connection) { return !connection->WindDown(); });
  timer_.Start(patience, [this] {
    for (const auto& connection : connections_) connection->Interrupt();
    timer_.Start(kLastWords, [this] {
      connections_.clear();
      OnClosed();
    });
  });
  OnClosed();
}

}  // namespace sandlot
