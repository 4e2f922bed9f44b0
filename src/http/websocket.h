// WebSocket framing for either end, with no I/O of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "http/message.h"

struct wslay_event_context;

namespace sandlot {

inline constexpr std::size_t kLargestWebSocketMessage = 1 << 20;

// The response that accepts `request`, for the caller to give a live body.
Result<HttpResponse> AcceptWebSocket(const HttpRequest& request);

class WebSocket {
 public:
  enum class Role : std::uint8_t { kServer, kClient };
  enum class Kind : std::uint8_t { kText = 1, kBinary = 2 };

  // Neither may destroy this.
  struct Handlers {
    std::function<void(std::string_view)> write;
    std::function<void(Kind, std::string_view)> on_message;
  };

  WebSocket(Role role, Handlers handlers);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  ~WebSocket();

  // Takes bytes from the peer. False once the connection should be closed.
  bool Receive(std::string_view bytes);

  void Send(Kind kind, std::string_view message);
  void Close();

 private:
  Handlers handlers_;
  std::string_view input_;
  wslay_event_context* context_ = nullptr;
};

}  // namespace sandlot
