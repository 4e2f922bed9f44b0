#include "api/ide/browser_socket.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sandlot::ide {
namespace {

// To hang up on a browser that is still sending would lose it our reason.
constexpr Seconds kWaitForGoodbye{2};
// It holds memory that others may need, and the editor itself gives up after half of this.
constexpr Seconds kTimeForLargeMessage{60};
constexpr std::size_t kGrowth = 8;

}  // namespace

BrowserSocket::BrowserSocket(ProxyContext& context, HttpResponse acceptance, Respond respond)
    : context_(context),
      acceptance_(std::move(acceptance)),
      respond_(std::move(respond)),
      frames_(WebSocket::Role::kServer,
              {.write = [this](std::string_view bytes) { body_->Append(bytes); },
               .on_message = [this](WebSocket::Kind kind, std::string_view) { OnMessageEnd(kind); },
               .on_piece = std::bind_front(&BrowserSocket::OnPiece, this)}),
      arriving_(context.loop),
      closing_(context.loop) {
  acceptance_.live = body_;
  body_->heartbeat = kWebSocketPing;
  body_->is_endless = true;
  body_->on_input = std::bind_front(&BrowserSocket::OnInput, this);
  body_->on_room = [this] {
    if (!is_closing_) session_->OnRoom();
  };
}

void BrowserSocket::Serve(std::unique_ptr<Session> session, std::uint64_t largest_message) {
  session_ = std::move(session);
  largest_message_ = largest_message;
}

void BrowserSocket::Accept() {
  if (respond_) std::exchange(respond_, nullptr)(std::move(acceptance_));
}

void BrowserSocket::Fail(const Error& error) {
  if (respond_) return std::exchange(respond_, nullptr)(std::unexpected(error));
  Close(WebSocket::Reason::kFailure, error.message);
}

void BrowserSocket::Send(WebSocket::Kind kind, std::string_view piece, bool is_last) {
  frames_.SendPiece(kind, piece, is_last);
}

void BrowserSocket::TakeInput(bool wanted) { body_->TakeInput(wanted || is_closing_); }

void BrowserSocket::OnInput(std::string_view bytes) {
  if (has_said_goodbye_) return;
  has_said_goodbye_ = !frames_.Receive(bytes);
  if (has_said_goodbye_) is_closing_ ? End() : session_->OnGoodbye();
}

void BrowserSocket::OnPiece(std::string_view piece) {
  if (is_closing_) return;
  const std::size_t size = incoming_.bytes.size() + piece.size();
  if (size > largest_message_) {
    return Close(WebSocket::Reason::kTooLarge,
                 fmt::format("a message may have {} bytes", largest_message_));
  }
  if (!incoming_.allowance) incoming_.allowance = std::make_shared<Allowance>(context_);
  if (const Result<> covered = incoming_.allowance->Cover(size); !covered)
    return Close(WebSocket::Reason::kBusy, covered.error().message);
  if (size > kLargestWebSocketMessage && !arriving_.pending()) {
    arriving_.Start(kTimeForLargeMessage, [this] {
      Close(WebSocket::Reason::kPolicy,
            fmt::format("a message may take {:g} s", kTimeForLargeMessage.count()));
    });
  }
  // Pages that are never touched cost nothing, and the loop is spared most of the copying.
  if (size > incoming_.bytes.capacity() && arriving_.pending())
    incoming_.bytes.reserve(std::min(size * kGrowth, largest_message_));
  incoming_.bytes += piece;
}

void BrowserSocket::OnMessageEnd(WebSocket::Kind kind) {
  if (is_closing_ || incoming_.bytes.empty()) return;
  arriving_.Cancel();
  incoming_.kind = kind;
  session_->OnMessage(std::exchange(incoming_, {}));
}

void BrowserSocket::Close(WebSocket::Reason reason, std::string_view text) {
  if (std::exchange(is_closing_, true)) return;
  std::ignore = std::exchange(incoming_, {});
  frames_.Close(reason, ToUtf8(text));
  TakeInput(true);
  closing_.Start({}, [this] {
    session_.reset();
    closing_.Start(has_said_goodbye_ ? Seconds() : kWaitForGoodbye, [this] { End(); });
  });
}

void BrowserSocket::End() { body_->Append({}, /*is_last=*/true); }

}  // namespace sandlot::ide
