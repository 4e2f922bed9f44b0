#include "http/websocket.h"

#include <sys/random.h>
#include <wslay/wslay.h>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

std::string_view TextOf(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

Result<HttpResponse> AcceptWebSocket(const HttpRequest& request) {
  const std::string key(request.Header("sec-websocket-key"));
  if (request.method != "GET" || AsciiLower(request.Header("upgrade")) != "websocket" ||
      request.Header("sec-websocket-version") != "13" || key.empty()) {
    return Invalid("this route takes a WebSocket connection");
  }
  const std::string proof = Base64(Sha1(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
  return HttpResponse{.status = 101,
                      .headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Accept", proof}}};
}

WebSocket::WebSocket(Role role, Handlers handlers) : handlers_(std::move(handlers)) {
  using Context = wslay_event_context_ptr;
  wslay_event_callbacks callbacks{};
  callbacks.recv_callback = [](Context context, std::uint8_t* buffer, std::size_t room, int,
                               void* self) -> ssize_t {
    std::string_view& input = static_cast<WebSocket*>(self)->input_;
    const std::size_t size = input.copy(reinterpret_cast<char*>(buffer), room);
    input.remove_prefix(size);
    if (size > 0) return static_cast<ssize_t>(size);
    ::wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
    return -1;
  };
  callbacks.send_callback = [](Context, const std::uint8_t* bytes, std::size_t size, int,
                               void* self) {
    static_cast<WebSocket*>(self)->handlers_.write(TextOf(bytes, size));
    return static_cast<ssize_t>(size);
  };
  callbacks.genmask_callback = [](Context, std::uint8_t* mask, std::size_t size, void*) {
    return ::getentropy(mask, size);
  };
  callbacks.on_msg_recv_callback = [](Context, const wslay_event_on_msg_recv_arg* message,
                                      void* self) {
    if (wslay_is_ctrl_frame(message->opcode)) return;
    static_cast<WebSocket*>(self)->handlers_.on_message(static_cast<Kind>(message->opcode),
                                                        TextOf(message->msg, message->msg_length));
  };
  const auto make =
      role == Role::kServer ? ::wslay_event_context_server_init : ::wslay_event_context_client_init;
  if (make(&context_, &callbacks, this) != 0) throw std::bad_alloc();
  ::wslay_event_config_set_max_recv_msg_length(context_, kLargestWebSocketMessage);
}

WebSocket::~WebSocket() { ::wslay_event_context_free(context_); }

bool WebSocket::Receive(std::string_view bytes) {
  input_ = bytes;
  const bool is_sound = ::wslay_event_recv(context_) == 0 && ::wslay_event_send(context_) == 0;
  input_ = {};
  return is_sound && ::wslay_event_want_read(context_) != 0;
}

void WebSocket::Send(Kind kind, std::string_view message) {
  const wslay_event_msg frame{.opcode = std::to_underlying(kind),
                              .msg = reinterpret_cast<const std::uint8_t*>(message.data()),
                              .msg_length = message.size()};
  ::wslay_event_queue_msg(context_, &frame);
  ::wslay_event_send(context_);
}

void WebSocket::Close() {
  ::wslay_event_queue_close(context_, WSLAY_CODE_NORMAL_CLOSURE, nullptr, 0);
  ::wslay_event_send(context_);
}

}  // namespace sandlot
