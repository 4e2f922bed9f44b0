#include "agent/dial.h"

#include <fmt/core.h>

#include <array>

#include "base/tcp.h"

namespace sandlot::agent {
namespace {

class Dialled final : public Operation {
 public:
  Dialled(EventLoop& loop, std::uint16_t port, Stream& stream)
      : loop_(loop), port_(port), stream_(stream) {
    stream.Listen({.on_part =
                       [this](Part, std::string_view bytes) {
                         unsent_ += bytes;
                         stream_.Pause();
                         if (is_connected_) Write();
                       },
                   .on_room =
                       [this] {
                         if (is_connected_) Read();
                       }});
    Connect(AF_INET);
  }

 private:
  // Servers that are told "localhost" may take either family.
  void Connect(int family) {
    const sockaddr_in v4{
        .sin_family = AF_INET, .sin_port = htons(port_), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const sockaddr_in6 v6{
        .sin6_family = AF_INET6, .sin6_port = htons(port_), .sin6_addr = in6addr_loopback};
    const auto* address = family == AF_INET ? reinterpret_cast<const sockaddr*>(&v4)
                                            : reinterpret_cast<const sockaddr*>(&v6);
    UniqueFd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket) return OnRefused(family);
    if (::connect(socket.get(), address, family == AF_INET ? sizeof v4 : sizeof v6) != 0 &&
        errno != EINPROGRESS)
      return OnRefused(family);
    socket_ = std::make_unique<Watch>(loop_, std::move(socket));
    socket_->WhenWritable([this, family] {
      if (OutcomeOfConnect(socket_->fd()) != 0) return OnRefused(family);
      SendWithoutDelay(socket_->fd());
      is_connected_ = true;
      Write();
      Read();
    });
  }

  void OnRefused(int family) {
    if (family == AF_INET) return Connect(AF_INET6);
    End(Fail(fmt::format("nothing listens on the workspace's port {}", port_)));
  }

  void Write() {
    const ssize_t size = ::send(socket_->fd(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    // A server may answer and close without reading all.
    unsent_.erase(0, size < 0 && errno != EAGAIN ? unsent_.size() : std::max<ssize_t>(size, 0));
    unsent_.empty() ? stream_.Resume() : socket_->WhenWritable([this] { Write(); });
  }

  void Read() {
    socket_->WhenReadable([this] {
      std::array<char, 65536> buffer;
      const ssize_t size = ::recv(socket_->fd(), buffer.data(), buffer.size(), 0);
      if (size == 0) return End(EmptyObject());
      if (size < 0 && errno != EAGAIN)
        return End(SystemError("read from the workspace's port", std::to_string(port_)));
      if (size > 0) stream_.Send(Part::kData, {buffer.data(), static_cast<std::size_t>(size)});
      if (stream_.has_room()) Read();
    });
  }

  void End(const Result<Json>& result) {
    socket_.reset();
    stream_.Listen({});
    stream_.Finish(result);
  }

  EventLoop& loop_;
  std::uint16_t port_;
  Stream& stream_;
  std::unique_ptr<Watch> socket_;
  bool is_connected_ = false;
  std::string unsent_;
};

}  // namespace

Call DialCall(Agent& agent, const Json& request, Stream& stream) {
  return std::make_unique<Dialled>(agent.loop, NumberOf<std::uint16_t>(request["port"]), stream);
}

}  // namespace sandlot::agent
