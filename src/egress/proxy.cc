#include "egress/proxy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/tcp.h"
#include "base/text.h"
#include "egress/rewrite.h"

namespace sandlot {
namespace {

constexpr Seconds kWaitForPlace{5};
constexpr std::size_t kMaxRefusalsKept = 10;
constexpr std::size_t kBufferBytes = 65536;

struct Side {
  // Empty if there is nothing yet, or nothing more.
  std::string Receive() {
    std::array<char, kBufferBytes> buffer;
    const ssize_t size = ::recv(socket->fd(), buffer.data(), buffer.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) has_ended = true;
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }

  void Flush() {
    if (!socket || unsent.empty()) return;
    const ssize_t size = ::send(socket->fd(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) is_deaf = true;
    unsent.erase(0, is_deaf ? unsent.size() : std::max<ssize_t>(size, 0));
  }

  void EndOutput() {
    if (socket && unsent.empty() && !std::exchange(is_shut, true))
      ::shutdown(socket->fd(), SHUT_WR);
  }

  std::unique_ptr<Watch> socket;
  std::string unsent;
  bool has_ended = false;
  bool is_deaf = false;
  bool is_shut = false;
};

}  // namespace

// One connection from the guest. Each side is read only while the other has nothing unsent.
class EgressProxy::Relay final : public Operation {
 public:
  Relay(EgressProxy& proxy, UniqueFd socket, Callback on_closed)
      : proxy_(proxy), on_closed_(std::move(on_closed)) {
    guest_.socket = std::make_unique<Watch>(proxy.dialer_.loop(), std::move(socket));
    Advance();
  }

  bool MayStayUnder(const EgressRules& rules) const {
    if (!server_.socket) return !dialling_;
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    auto& address = reinterpret_cast<sockaddr&>(peer);
    const bool is_known = !is_chained_ && ::getpeername(server_.socket->fd(), &address, &size) == 0;
    return !rules.Judge(host_) && !(is_known && rules.Judge(host_, Address::Of(address)));
  }

 private:
  void Advance() {
    guest_.Flush();
    server_.Flush();
    if (server_.has_ended && !guest_.is_deaf) guest_.EndOutput();
    if (guest_.has_ended && is_tunnel_) server_.EndOutput();
    // Only a tunnel may be half closed.
    const bool is_over = guest_.has_ended && (!is_tunnel_ || (guest_.is_shut && server_.is_shut));
    if (is_over || guest_.is_deaf) return std::exchange(on_closed_, nullptr)();
    Await(guest_, server_, &Relay::OnGuestBytes);
    Await(server_, guest_, &Relay::OnServerBytes);
  }

  void Await(Side& side, const Side& other, Result<> (Relay::*on_bytes)(std::string_view)) {
    if (!side.socket) return;
    side.socket->Cancel();
    if (!side.unsent.empty()) side.socket->WhenWritable([this] { Advance(); });
    const bool is_on_hold = dialling_ || (awaits_chain_ && &side == &guest_);
    if (side.has_ended || !other.unsent.empty() || is_on_hold) return;
    side.socket->WhenReadable([this, &side, on_bytes] {
      if (const Result<> taken = (this->*on_bytes)(side.Receive()); !taken) Refuse(taken.error());
      Advance();
    });
  }

  Result<> OnGuestBytes(std::string_view bytes) {
    if (is_refused_) return {};
    TRY(proxy_.CountBytes(bytes.size()));
    from_guest_ += bytes;
    if (!parser_.has_head()) {
      TRY(parser_.Consume(from_guest_));
      if (!parser_.has_head()) return {};
      TRY(Dial());
    }
    if (!is_tunnel_) return ForwardBody();
    // A chained proxy that refuses the tunnel would take these for a request of their own.
    if (!awaits_chain_) server_.unsent += std::exchange(from_guest_, {});
    return {};
  }

  Result<> Dial() {
    TRY(proxy_.CountRequest());
    Dialer& dialer = proxy_.dialer_;
    Forwarding plan = TRY(PlanForwarding(parser_, dialer.policy()));
    is_tunnel_ = plan.is_tunnel;
    host_ = plan.endpoint.host;
    is_chained_ = plan.chain != nullptr;
    server_.unsent = std::move(plan.head);
    awaits_chain_ = is_tunnel_ && plan.reply.empty();
    dialling_ = dialer.Dial(plan.endpoint, plan.chain, proxy_.rules_,
                            [this, reply = plan.reply](Result<UniqueFd> socket) {
                              dialling_.reset();
                              if (socket) {
                                server_.socket = std::make_unique<Watch>(proxy_.dialer_.loop(),
                                                                         *std::move(socket));
                                guest_.unsent = reply;
                                has_replied_ = !reply.empty();
                              } else {
                                Refuse(socket.error());
                              }
                              Advance();
                            });
    return {};
  }

  // Anything after the one request is dropped, since it has not been judged.
  Result<> ForwardBody() {
    if (!parser_.done()) {
      TRY(parser_.Consume(from_guest_));
      const std::string body = std::exchange(parser_.request().body, {});
      const bool is_chunk = parser_.chunked() && !body.empty();
      server_.unsent += is_chunk ? fmt::format("{:x}\r\n{}\r\n", body.size(), body) : body;
      if (parser_.chunked() && parser_.done()) server_.unsent += "0\r\n\r\n";
    }
    if (parser_.done()) from_guest_.clear();
    return {};
  }

  Result<> OnServerBytes(std::string_view bytes) {
    TRY(proxy_.CountBytes(bytes.size()));
    from_server_ += bytes;
    while (!has_replied_) {
      const std::size_t end = from_server_.find("\r\n\r\n");
      if (end == std::string::npos) {
        if (!server_.has_ended && from_server_.size() <= 2 * kBufferBytes) return {};
        return Fail("the server sent no valid HTTP reply");
      }
      TRY(OnReplyHead(from_server_.substr(0, end + 4)));
      from_server_.erase(0, end + 4);
    }
    guest_.unsent += std::exchange(from_server_, {});
    return {};
  }

  Result<> OnReplyHead(const std::string& head) {
    const std::string status = head.substr(head.find(' ') + 1, 3);
    if (awaits_chain_ && !status.starts_with('2')) {
      return Fail("network.proxy refused the tunnel with status " + PercentEncode(status));
    }
    has_replied_ = !status.starts_with('1');
    guest_.unsent += has_replied_ && !is_tunnel_ ? WithConnectionClose(head) : head;
    if (std::exchange(awaits_chain_, false)) server_.unsent += std::exchange(from_guest_, {});
    return {};
  }

  // The guest is still read, since closing with unread input would lose it our answer.
  void Refuse(const Error& error) {
    proxy_.NoteRefusal(error.message);
    if (has_replied_) {
      ResetOnClose(guest_.socket->fd());
      guest_.is_deaf = true;
    } else {
      guest_.unsent += RefusalResponse(error);
    }
    is_refused_ = true;
    is_tunnel_ = awaits_chain_ = false;
    dialling_.reset();
    server_ = {.has_ended = true};
  }

  EgressProxy& proxy_;
  Callback on_closed_;
  Side guest_;
  Side server_;
  RequestParser parser_;
  std::string from_guest_;
  std::string from_server_;
  std::unique_ptr<Operation> dialling_;
  std::string host_;
  bool is_chained_ = false;
  bool is_tunnel_ = false;
  bool awaits_chain_ = false;
  bool has_replied_ = false;
  bool is_refused_ = false;
};

Result<> EgressProxy::Listen(UniqueFd socket) {
  if (!ListenAt(socket.get(), "127.0.0.1", kProxyPort))
    return SystemError("start a sandbox's proxy");
  listener_ = std::make_unique<Watch>(dialer_.loop(), std::move(socket));
  Accept();
  return {};
}

void EgressProxy::Adopt(UniqueFd connection) {
  if (is_closed_ || adopted_.size() == kMaxRelays) return;
  adopted_.push_back(std::move(connection));
  if (relays_.size() < kMaxRelays) Accept();
}

UniqueFd EgressProxy::TakeWaiting() {
  if (listener_) return UniqueFd(::accept4(listener_->fd(), nullptr, nullptr, SOCK_CLOEXEC));
  if (adopted_.empty()) return {};
  UniqueFd first = std::move(adopted_.front());
  adopted_.pop_front();
  return first;
}

void EgressProxy::Accept() {
  while (relays_.size() < kMaxRelays) {
    UniqueFd socket = TakeWaiting();
    if (!socket && !listener_) return;
    if (!socket && errno == EAGAIN) return listener_->WhenReadable([this] { Accept(); });
    if (!socket) return retry_.Start(Milliseconds(20), [this] { Accept(); });
    if (divert_) {
      ++usage_.requests;
      divert_(std::move(socket));
      if (listener_) return listener_->WhenReadable([this] { Accept(); });
      continue;
    }
    const auto entry = relays_.emplace(relays_.end());
    *entry = std::make_unique<Relay>(*this, std::move(socket), [this, entry] {
      relays_.erase(entry);
      Accept();
    });
  }
  retry_.Start(kWaitForPlace, [this] { RefuseWaiting(); });
}

void EgressProxy::RefuseWaiting() {
  if (relays_.size() < kMaxRelays) return;
  const Error full{
      fmt::format("the sandbox has {} connections open, the most that it may", kMaxRelays),
      ErrorKind::kForbidden};
  const std::string response = RefusalResponse(full);
  for (int count = 0; count < SOMAXCONN; ++count) {
    const UniqueFd socket = TakeWaiting();
    if (!socket) break;
    NoteRefusal(full.message);
    ::recv(socket.get(), nullptr, kBufferBytes, MSG_TRUNC | MSG_DONTWAIT);  // Or it would be reset.
    ::send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  retry_.Start(kWaitForPlace, [this] { RefuseWaiting(); });
}

void EgressProxy::Bar(std::string why) {
  barred_ = std::move(why);
  if (barred_.empty() || relays_.empty()) return;
  relays_.clear();
  Accept();
}

void EgressProxy::Restrict(std::shared_ptr<const EgressRules> rules) {
  rules_ = std::move(rules);
  if (!rules_) return;
  const auto must_go = [this](const std::unique_ptr<Operation>& relay) {
    return !static_cast<const Relay&>(*relay).MayStayUnder(*rules_);
  };
  if (relays_.remove_if(must_go) > 0) Accept();
}

void EgressProxy::Close() {
  is_closed_ = true;
  retry_.Cancel();
  listener_.reset();
  adopted_.clear();
  relays_.clear();
}

Result<> EgressProxy::CountRequest() {
  if (!barred_.empty()) return Fail(barred_, ErrorKind::kForbidden);
  const std::uint64_t most = dialer_.policy().requests();
  if (++usage_.requests <= most || !has_quotas_) return {};
  return Fail(fmt::format("the run has made its {} requests (network.requests)", most),
              ErrorKind::kForbidden);
}

Result<> EgressProxy::CountBytes(std::size_t bytes) {
  const MiB most = dialer_.policy().traffic();
  usage_.bytes += bytes;
  if (bytes == 0 || usage_.bytes <= most.bytes() || !has_quotas_) return {};
  return Fail(
      fmt::format("the run has used its {} MiB of traffic (network.traffic_mib)", most.count),
      ErrorKind::kForbidden);
}

void EgressProxy::NoteRefusal(const std::string& why) {
  auto& kept = usage_.refusals;
  if (std::erase(kept, why) == 0 && on_refusal_) on_refusal_(why);
  if (kept.size() == kMaxRefusalsKept) kept.erase(kept.begin());
  kept.push_back(why);
}

std::vector<std::pair<std::string, std::string>> ProxyEnvironment() {
  const std::string url = fmt::format("http://127.0.0.1:{}", kProxyPort);
  return {{"http_proxy", url}, {"https_proxy", url}, {"HTTP_PROXY", url}, {"HTTPS_PROXY", url}};
}

}  // namespace sandlot
