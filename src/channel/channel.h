// Many calls over one byte stream, between the daemon and an agent or a replica. Neither trusts the
// other's framing, and a breach of it closes the channel.
//
// A frame is three 32-bit little-endian numbers (stream, type, size) and then that many bytes. Its
// type is a Part or one of the three below. The side that opened a stream is the one to close it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "channel/stream.h"

namespace sandlot {

class Channel {
 public:
  static constexpr std::uint32_t kOpen = 16;    // With the request.
  static constexpr std::uint32_t kCredit = 17;  // With a count of bytes, in decimal.
  static constexpr std::uint32_t kClose = 18;
  static constexpr std::size_t kLargestFrame = 16 << 20;

  // Serves a call. What it returns lives until the peer closes the stream, and the stream as long.
  using Server = std::function<std::unique_ptr<Operation>(const Json& request, Stream& stream)>;

  // Without `server`, the peer may open nothing. `on_closed` may destroy the channel. SIGPIPE must
  // be ignored.
  Channel(EventLoop& loop, UniqueFd socket, Callback on_closed, Server server = nullptr);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // For a channel that is two pipes. Call it before anything is sent.
  void WriteTo(EventLoop& loop, UniqueFd pipe) {
    pipe_ = std::make_unique<Watch>(loop, std::move(pipe));
  }

  // For another replica, whose failures may be of any kind.
  void Trust() { is_trusted_ = true; }

  // `stream` is the caller's, and has not been opened before.
  void Open(Stream& stream, const Json& request);

  // Aborts every open stream. Their handlers must not destroy the channel.
  void AbortAll(const Error& error);

 private:
  friend class Stream;

  struct Served {
    std::unique_ptr<Stream> stream;
    std::unique_ptr<Operation> work;
  };

  void Write(std::uint32_t id, std::uint32_t type, std::string_view bytes);
  void WriteRest();
  Watch& outlet() { return pipe_ ? *pipe_ : socket_; }
  void Forget(std::uint32_t id);
  void Read();
  bool Dispatch(std::uint32_t id, std::uint32_t type, std::string_view bytes);

  Watch socket_;
  std::unique_ptr<Watch> pipe_;
  Callback on_closed_;
  Server server_;
  bool is_trusted_ = false;
  std::shared_ptr<std::string> input_ = std::make_shared<std::string>();  // See Read.
  std::deque<std::string> output_;
  std::size_t written_ = 0;  // Of the first of those.
  std::uint32_t last_id_ = 0;
  std::map<std::uint32_t, Stream*> streams_;
  std::map<std::uint32_t, Served> served_;
};

}  // namespace sandlot
