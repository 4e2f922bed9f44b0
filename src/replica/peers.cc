#include "replica/peers.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/crypto.h"
#include "base/json_writer.h"

namespace sandlot {
namespace {

constexpr std::string_view kTicketPurpose = "call to a replica";
constexpr Seconds kTimeToProve{5};
constexpr std::size_t kMostStrangers = 16;  // Each can make us hold a frame.
constexpr int kDeadAfterMilliseconds = 30'000;

std::unexpected<Error> OutOfReach(std::string_view cause) {
  return Unavailable(
      fmt::format("another replica has it, and {}; if that has died, it will be taken over shortly "
                  "(replicas.lease_seconds)",
                  cause));
}

void Tune(int socket) {
  const int on = 1;
  const int idle_seconds = 10;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    ::setsockopt(socket, IPPROTO_TCP, option, &idle_seconds, sizeof idle_seconds);
  ::setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &kDeadAfterMilliseconds,
               sizeof kDeadAfterMilliseconds);
}

// It does not wait: a failure shows as the channel's end.
Result<UniqueFd> BeginConnecting(const std::string& address) {
  const std::size_t space = address.find(' ');
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.substr(0, space).c_str(), address.substr(space + 1).c_str(), &hints,
                    &found) != 0)
    return OutOfReach("its address is not valid");
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  UniqueFd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  Tune(socket.get());
  if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)
    return OutOfReach("we " + SystemError("connect to", address).error().message);
  return socket;
}

Stream::Handlers Passing(Stream& from, Stream& to) {
  const auto pass = [&from, &to](Part part, std::string_view bytes) {
    to.Send(part, bytes);
    if (!to.has_room()) from.Pause();
  };
  return {.on_part = pass,
          .on_note = [pass](const Json& note) { pass(Part::kNote, note.text()); },
          .on_result = [&to](const Result<Json>& result) { to.Finish(result); },
          .on_room = [&to] { to.Resume(); }};
}

}  // namespace

struct Peers::Caller {
  explicit Caller(EventLoop& loop) : expulsion(loop) {}

  std::function<void()> forget;
  Timer expulsion;
  bool is_stranger = true;
  std::optional<Channel> channel;
};

Peers::Peers(EventLoop& loop, UniqueFd listener, std::string key, const std::string& own_id)
    : loop_(loop),
      key_(std::move(key)),
      own_id_(own_id),
      listener_(loop, std::move(listener)),
      retry_(loop) {
  Accept();
}

Peers::~Peers() = default;

void Peers::Accept() {
  while (strangers_ < kMostStrangers) {
    UniqueFd socket(::accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && errno == EAGAIN) return listener_.WhenReadable([this] { Accept(); });
    if (!socket) break;
    Tune(socket.get());
    ++strangers_;
    const auto caller = callers_.emplace(callers_.end(), loop_);
    const auto forget = [this, caller] {
      if (caller->is_stranger) --strangers_;
      callers_.erase(caller);
    };
    caller->forget = forget;
    caller->expulsion.Start(kTimeToProve, forget);
    caller->channel.emplace(loop_, std::move(socket), forget,
                            std::bind_front(&Peers::Answer, this, std::ref(*caller)));
  }
  retry_.Start(Milliseconds(20), [this] { Accept(); });
}

std::unique_ptr<Operation> Peers::Answer(Caller& caller, const Json& request, Stream& stream) {
  struct Serving final : Operation {
    ~Serving() override { --*count; }

    std::shared_ptr<std::size_t> count;
    std::unique_ptr<Operation> work;
  };
  const std::optional<std::string> callee =
      Unseal(key_, kTicketPurpose, FromBase64Url(request["ticket"].String()).value_or(""));
  const auto handler = handlers_.find(request["call"].String());
  if (callee != own_id_ || handler == handlers_.end()) {
    stream.Finish(OutOfReach("does not take the call"));
    if (caller.is_stranger) caller.expulsion.Start({}, caller.forget);
    return nullptr;
  }
  if (std::exchange(caller.is_stranger, false)) --strangers_;
  caller.expulsion.Cancel();
  auto serving = std::make_unique<Serving>();
  ++*(serving->count = serving_);
  Result<std::unique_ptr<Operation>> work = handler->second(request["arguments"], stream);
  work ? void(serving->work = *std::move(work)) : stream.Finish(std::unexpected(work.error()));
  return serving;
}

Result<std::unique_ptr<Stream>> Peers::Call(const Peer& peer, std::string_view name,
                                            const Json& arguments) {
  if (!links_.contains(peer.id)) {
    auto link = std::make_unique<Channel>(loop_, TRY(BeginConnecting(peer.address)),
                                          [this, id = peer.id] { Drop(id); });
    link->Trust();
    links_[peer.id] = std::move(link);
  }
  JsonWriter json;
  json.BeginObject()
      .Member("ticket", Base64Url(Seal(key_, kTicketPurpose, peer.id)))
      .Member("call", name);
  const Json request = json.Member("arguments", arguments).EndObject().TakeJson();
  if (request.text().size() > Channel::kLargestFrame)
    return Fail("the call is too large to pass on", ErrorKind::kTooLarge);
  auto stream = std::make_unique<Stream>();
  links_[peer.id]->Open(*stream, request);
  return stream;
}

void Peers::Drop(const std::string& id) {
  if (const auto link = links_.extract(id))
    link.mapped()->AbortAll(
        OutOfReach("does not answer, so the call may or may not have been made").error());
}

std::unique_ptr<Operation> Splice(Stream& served, std::unique_ptr<Stream> call) {
  served.Listen(Passing(served, *call));
  call->Listen(Passing(*call, served));
  return call;
}

}  // namespace sandlot
