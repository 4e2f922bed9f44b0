#include "api/ide/visit.h"

#include <fmt/core.h>

#include "api/ide/fs_session.h"
#include "api/ide/terminal_session.h"
#include "api/ide/ticket.h"

namespace sandlot::ide {
namespace {

constexpr int kMostFailedKeepAlives = 3;

class Visit final : public Operation {
 public:
  Visit(ProxyContext& context, Ticket ticket, HttpResponse acceptance, Respond respond)
      : context_(context),
        ticket_(std::move(ticket)),
        socket_(context, std::move(acceptance), std::move(respond)),
        keepalive_(context.loop) {}

  Result<> Verify(std::string_view token) {
    asking_ = TRY(context_.app.VerifyTicket(token, [this](const Result<Grant>& grant) {
      if (const Result<> begun = Begin(grant); !begun) socket_.Fail(begun.error());
    }));
    return {};
  }

 private:
  Result<> Begin(const Result<Grant>& verified) {
    const Grant grant = TRY(verified);
    sandbox_ = TRY(Sandbox::Join(context_, grant.workspace));
    const bool is_fs = ticket_.channel == kFsChannel;
    // Only saving a file needs large messages.
    const std::uint64_t largest_taken =
        is_fs && ticket_.may_write ? grant.largest_message
                                   : std::min(grant.largest_message, kLargestWebSocketMessage);
    socket_.Serve(
        TRY(is_fs ? BeginFsSession(*sandbox_, socket_, ticket_.may_write, grant.largest_message)
                  : BeginTerminalSession(*sandbox_, socket_)),
        largest_taken);
    KeepAliveLater();
    return {};
  }

  void KeepAliveLater() {
    keepalive_.Start(context_.options.keepalive_time, [this] {
      if (!socket_.is_open()) return KeepAliveLater();
      AppClient::Started asking =
          context_.app.KeepAlive(ticket_.holder, std::bind_front(&Visit::OnKeptAlive, this));
      if (!asking) return OnKeptAlive(std::unexpected(asking.error()));
      asking_ = *std::move(asking);
    });
  }

  void OnKeptAlive(const Result<>& kept) {
    if (Is(kept, ErrorKind::kForbidden)) {
      return socket_.Close(WebSocket::Reason::kPolicy,
                           "FastGPT refused the keep-alive: " + kept.error().message);
    }
    failures_ = kept ? 0 : failures_ + 1;
    if (failures_ < kMostFailedKeepAlives) return KeepAliveLater();
    socket_.Close(WebSocket::Reason::kFailure,
                  "keep-alives to FastGPT keep failing: " + kept.error().message);
  }

  ProxyContext& context_;
  Ticket ticket_;
  std::shared_ptr<Sandbox> sandbox_;  // Before the socket, whose session uses it.
  BrowserSocket socket_;
  Timer keepalive_;
  int failures_ = 0;  // In a row.
  std::unique_ptr<Operation> asking_;
};

}  // namespace

Handled BeginVisit(ProxyContext& context, std::string_view channel, const HttpRequest& request,
                   Respond respond) {
  const std::string token(FindHeader(request.Query(), "ticket"));
  Ticket ticket = TRY(Ticket::Open(context.options.secret, token, Now()));
  if (ticket.channel != channel)
    return Fail(fmt::format("the ticket is not for /{}", channel), ErrorKind::kUnauthorized);
  if (channel == kTerminalChannel && !ticket.may_write)
    return Fail("a terminal needs a ticket for writing", ErrorKind::kUnauthorized);
  auto visit = std::make_unique<Visit>(context, std::move(ticket), TRY(AcceptWebSocket(request)),
                                       std::move(respond));
  TRY(visit->Verify(token));
  return visit;
}

}  // namespace sandlot::ide
