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

std::vector<std::string_view> OfferedProtocols(const HttpRequest& request) {
  std::vector<std::string_view> names = Split(request.Header("sec-websocket-protocol"), ',');
  for (std::string_view& name : names) name = Trim(name);
  return names;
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
  callbacks.on_frame_recv_start_callback = [](Context,
                                              const wslay_event_on_frame_recv_start_arg* frame,
                                              void* self) {
    static_cast<WebSocket*>(self)->is_taking_control_frame_ = wslay_is_ctrl_frame(frame->opcode);
  };
  callbacks.on_frame_recv_chunk_callback =
      [](Context, const wslay_event_on_frame_recv_chunk_arg* chunk, void* self) {
        const auto& socket = *static_cast<WebSocket*>(self);
        if (socket.handlers_.on_piece && !socket.is_taking_control_frame_)
          socket.handlers_.on_piece(TextOf(chunk->data, chunk->data_length));
      };
  const auto make =
      role == Role::kServer ? ::wslay_event_context_server_init : ::wslay_event_context_client_init;
  if (make(&context_, &callbacks, this) != 0) throw std::bad_alloc();
  ::wslay_event_config_set_no_buffering(context_, handlers_.on_piece ? 1 : 0);
  ::wslay_event_config_set_max_recv_msg_length(
      context_, handlers_.on_piece ? INT64_MAX : kLargestWebSocketMessage);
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

void WebSocket::Close(Reason reason, std::string_view text) {
  constexpr std::size_t kLongestText = 123;
  text = text.substr(0, SizeOfWholeCharacters(text.substr(0, kLongestText)));
  ::wslay_event_queue_close(context_, std::to_underlying(reason),
                            reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  ::wslay_event_send(context_);
}

// The library would pull such a message from us, 4 KiB at a time.
void WebSocket::SendPiece(Kind kind, std::string_view piece, bool is_last) {
  const unsigned opcode =
      std::exchange(is_within_message_, !is_last) ? 0 : std::to_underlying(kind);
  if (::wslay_event_get_close_sent(context_) != 0) return;
  std::string head(1, static_cast<char>(opcode | (is_last ? 0x80U : 0)));
  int size_bytes = 1;
  if (piece.size() >= 126) {
    size_bytes = piece.size() <= UINT16_MAX ? 2 : 8;
    head += static_cast<char>(size_bytes == 2 ? 126 : 127);
  }
  while (size_bytes-- > 0) head += static_cast<char>(piece.size() >> (8 * size_bytes));
  handlers_.write(head);
  handlers_.write(piece);
}

}  // namespace sandlot
