// WebSocket framing for either end, with no I/O of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "http/message.h"

struct wslay_event_context;

namespace sandlot {

inline constexpr std::size_t kLargestWebSocketMessage = 1 << 20;
inline constexpr std::string_view kWebSocketPing{"\x89\x00", 2};  // A whole frame, from a server.

// The response that accepts `request`, for the caller to give a live body.
Result<HttpResponse> AcceptWebSocket(const HttpRequest& request);

// The subprotocols that the client offers.
std::vector<std::string_view> OfferedProtocols(const HttpRequest& request);

class WebSocket {
 public:
  enum class Role : std::uint8_t { kServer, kClient };
  enum class Kind : std::uint8_t { kText = 1, kBinary = 2 };

  enum class Reason : std::uint16_t {
    kNormal = 1000,
    kPolicy = 1008,
    kTooLarge = 1009,
    kFailure = 1011,
    kBusy = 1013,
  };

  // None may destroy this.
  struct Handlers {
    std::function<void(std::string_view)> write;
    std::function<void(Kind, std::string_view)> on_message;
    // If set, it takes messages of any size as they come, and `on_message` only marks their ends.
    std::function<void(std::string_view)> on_piece;
  };

  WebSocket(Role role, Handlers handlers);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  ~WebSocket();

  // Takes bytes from the peer. False once the connection should be closed.
  bool Receive(std::string_view bytes);

  void Send(Kind kind, std::string_view message);
  void Close(Reason reason = Reason::kNormal, std::string_view text = {});

  // For a server, whose message need then never be whole in memory. It must be ended before another
  // is sent.
  void SendPiece(Kind kind, std::string_view piece, bool is_last);
  bool is_within_message() const { return is_within_message_; }

 private:
  Handlers handlers_;
  std::string_view input_;
  wslay_event_context* context_ = nullptr;
  bool is_taking_control_frame_ = false;
  bool is_within_message_ = false;
};

}  // namespace sandlot
