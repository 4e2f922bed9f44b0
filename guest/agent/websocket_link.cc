#include "agent/websocket_link.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/websocket/detail/hybi13.hpp>
#include <string>

#include "base/text.h"
#include "channel/container.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kLinkPiece = 60 << 10;  // Its size fits two bytes.
constexpr std::size_t kMostBuffered = 1 << 20;
constexpr std::size_t kLargestLinkFrame = 1 << 20;
constexpr std::size_t kMaskBytes = 4;

enum Opcode : std::uint8_t { kBinaryFrame = 2, kCloseFrame = 8, kPingFrame = 9, kPongFrame = 10 };

std::string_view HeaderIn(std::string_view head, std::string_view name) {
  for (const std::string_view line : Split(head, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != line.npos && AsciiLower(line.substr(0, colon)) == name)
      return Trim(line.substr(colon + 1));
  }
  return {};
}

// Takes no longer for a near miss.
bool IsSecret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

// It never blocks in one direction, since the peer may be waiting to write in the other.
class Link {
 public:
  Link(int websocket, int channel) : websocket_(websocket), channel_(channel) {}

  bool Advance() {
    const auto events = [](const std::string& from_it, const std::string& to_it) {
      return static_cast<short>((from_it.size() < kMostBuffered ? POLLIN : 0) |
                                (to_it.empty() ? 0 : POLLOUT));
    };
    std::array ends{pollfd{.fd = websocket_, .events = events(to_channel_, to_peer_)},
                    pollfd{.fd = channel_, .events = events(to_peer_, to_channel_)}};
    ::poll(ends.data(), ends.size(), 1000);
    if ((ends[0].revents & ~POLLOUT) != 0) {
      if (!Read(websocket_, frames_) || !TakeFrames()) return false;
      heard_at_ = Clock::now();
    }
    if ((ends[1].revents & ~POLLOUT) != 0) {
      std::string bytes;
      if (!Read(channel_, bytes)) return false;
      AddFrame(kBinaryFrame, bytes);
    }
    if (Clock::now() - beat_at_ > kHeartbeat) {
      beat_at_ = Clock::now();
      AddFrame(kBinaryFrame, "");
    }
    return Write(channel_, to_channel_) && Write(websocket_, to_peer_) &&
           Clock::now() - heard_at_ < kLongestChannelSilence;
  }

 private:
  static bool Read(int socket, std::string& into) {
    std::array<char, kLinkPiece> buffer;
    const ssize_t size = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size > 0) into.append(buffer.data(), size);
    return size > 0;
  }

  static bool Write(int socket, std::string& bytes) {
    if (bytes.empty()) return true;
    const ssize_t size = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size > 0) bytes.erase(0, size);
    return size > 0 || errno == EAGAIN;
  }

  void AddFrame(Opcode opcode, std::string_view payload) {
    to_peer_ += static_cast<char>(0x80U | opcode);
    if (payload.size() >= 126) to_peer_ += {126, static_cast<char>(payload.size() >> 8U)};
    (to_peer_ += static_cast<char>(payload.size())) += payload;
  }

  // False if one closes the connection, or breaks the protocol.
  bool TakeFrames() {
    const auto byte = [this](std::size_t at) { return static_cast<std::uint8_t>(frames_[at]); };
    while (frames_.size() >= 2) {
      const unsigned opcode = byte(0) & 0x0FU;
      std::uint64_t size = byte(1) & 0x7FU;
      if (opcode == kCloseFrame || byte(1) == size || (opcode > kCloseFrame && size >= 126))
        return false;
      std::size_t mask = 2;
      if (size >= 126) mask += std::exchange(size, 0) == 126 ? 2 : 8;
      const std::size_t start = mask + kMaskBytes;
      if (frames_.size() < start) break;
      for (std::size_t at = 2; at < mask; ++at) size = (size << 8U) | byte(at);
      if (size > kLargestLinkFrame) return false;
      if (frames_.size() < start + size) break;
      std::string payload = frames_.substr(start, size);
      for (std::size_t i = 0; i < size; ++i)
        payload[i] = static_cast<char>(payload[i] ^ frames_[mask + (i % kMaskBytes)]);
      frames_.erase(0, start + size);
      if (opcode == kPingFrame && to_peer_.size() < kMostBuffered) AddFrame(kPongFrame, payload);
      if (opcode < kCloseFrame) to_channel_ += payload;
    }
    return true;
  }

  int websocket_;
  int channel_;
  std::string frames_;  // From the peer, and not yet whole.
  std::string to_channel_;
  std::string to_peer_;
  Clock::time_point heard_at_ = Clock::now();
  Clock::time_point beat_at_ = Clock::now();
};

}  // namespace

bool AnswerHandshake(int socket, std::string_view head, std::string_view secret) {
  const std::string_view key = HeaderIn(head, "sec-websocket-key");
  const bool is_daemon = head.ends_with("\r\n\r\n") && key.size() == 24 &&
                         IsSecret(HeaderIn(head, kChannelSecretHeader), secret);
  std::string answer = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
  if (is_daemon) {
    namespace beast = boost::beast::websocket::detail;
    beast::sec_ws_accept_type proof;
    beast::make_sec_ws_accept(proof, key);
    answer = fmt::format(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Accept: {}\r\n\r\n",
        std::string_view(proof.data(), proof.size()));
  }
  return ::send(socket, answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0 && is_daemon;
}

void CarryChannel(int websocket, int channel) {
  for (Link link(websocket, channel); link.Advance();) {
  }
}

}  // namespace sandlot::agent
