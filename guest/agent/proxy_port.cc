#include "agent/proxy_port.h"

#include "base/descriptors.h"
#include "base/tcp.h"
#include "channel/bridge.h"

namespace sandlot::agent {

class ProxyPort::Connection final : public Operation {
 public:
  Connection(ProxyPort& port, Stream& stream) : port_(port), stream_(stream) {
    port.waiting_.push_back(this);
  }
  ~Connection() override { port_.waiting_.remove(this); }

  void Begin(UniqueFd socket) {
    socket_ = std::move(socket);
    const auto finish_if_over = [this] {
      if (bridge_->is_over()) stream_.Finish(EmptyObject());
    };
    stream_.Note(EmptyObject());
    bridge_ = std::make_unique<Bridge>(port_.loop_, stream_, Duplicate(socket_), Duplicate(socket_),
                                       Bridge::Listener{.on_note = [this](const Json&) { Reset(); },
                                                        .on_source_end = finish_if_over,
                                                        .on_source_gone = [this] { Reset(); },
                                                        .on_sink_end = finish_if_over});
  }

 private:
  void Reset() {
    ResetOnClose(socket_.get());
    socket_ = {};
    bridge_.reset();
    stream_.Finish(Fail("the connection was reset"));
  }

  ProxyPort& port_;
  Stream& stream_;
  UniqueFd socket_;
  std::unique_ptr<Bridge> bridge_;
};

Call ProxyPort::Accept(const Json& request, Stream& stream) {
  if (!listener_) {
    UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket || !ListenAt(socket.get(), address_, NumberOf<std::uint16_t>(request["port"])))
      return SystemError("open the proxy's port");
    listener_.emplace(loop_, std::move(socket));
  }
  auto connection = std::make_unique<Connection>(*this, stream);
  AcceptNext();
  return connection;
}

void ProxyPort::AcceptNext() {
  if (!listener_ || waiting_.empty()) return;
  listener_->WhenReadable([this, listener = listener_->fd()] {
    if (waiting_.empty()) return;
    if (UniqueFd socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
      waiting_.front()->Begin(std::move(socket));
      waiting_.pop_front();
    }
    AcceptNext();
  });
}

}  // namespace sandlot::agent
