#include "egress/dialer.h"

#include <fmt/core.h>
#include <netdb.h>

#include <cstring>

#include "base/tcp.h"
#include "egress/socks.h"

namespace sandlot {
namespace {

constexpr std::size_t kResolverThreads = 64;
// An address with others behind it gets less time, since a broken route often stays silent.
constexpr Seconds kTimeBeforeNextAddress{3};
constexpr Seconds kTimeForLastAddress{20};

struct Candidate {
  const sockaddr& address() const { return reinterpret_cast<const sockaddr&>(storage); }

  sockaddr_storage storage{};
  socklen_t size = 0;
};
using Candidates = std::vector<Candidate>;

Result<Candidates> LookUp(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (status != 0) {
    return Fail(fmt::format("cannot resolve {}: {}", endpoint.host, ::gai_strerror(status)));
  }
  Candidates candidates;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Candidate& candidate = candidates.emplace_back();
    candidate.size = entry->ai_addrlen;
    std::memcpy(&candidate.storage, entry->ai_addr, entry->ai_addrlen);
  }
  ::freeaddrinfo(found);
  return candidates;
}

// Only an address of this host can be bound.
bool IsOnThisHost(Candidate candidate) {
  reinterpret_cast<sockaddr_in&>(candidate.storage).sin_port = 0;  // IPv6 has it in the same place.
  const UniqueFd probe(::socket(candidate.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!probe) return true;
  return ::bind(probe.get(), &candidate.address(), candidate.size) == 0 || errno != EADDRNOTAVAIL;
}

// The addresses that may be dialled, the best first.
Result<Candidates> Choose(const Dialer& dialer, const Endpoint& endpoint, const ChainedProxy* chain,
                          const EgressRules* rules) {
  const EgressPolicy& policy = dialer.policy();
  if (auto refusal = rules != nullptr ? rules->Judge(endpoint.host) : std::nullopt)
    return Fail(*refusal, ErrorKind::kForbidden);
  if (auto refusal = policy.JudgeName(endpoint.host)) return Fail(*refusal, ErrorKind::kForbidden);
  if (chain && chain->judges_addresses) return LookUp(chain->endpoint);
  Result<Candidates> found = LookUp(endpoint);
  if (!found && chain && chain->judges_unknown_names) return LookUp(chain->endpoint);
  Candidates candidates = TRY(std::move(found));
  std::string why;
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const Address address = Address::Of(candidate.address());
    auto refusal = policy.JudgeAddress(endpoint.host, address);
    if (!refusal && rules != nullptr) refusal = rules->Judge(endpoint.host, address);
    if (!refusal && dialer.IsOwnPort(endpoint.port) && IsOnThisHost(candidate)) {
      refusal = endpoint.Text() + " is the daemon itself";
    }
    if (refusal) why = *refusal;
    return refusal.has_value();
  });
  // Another proxy might pick any of them.
  if (candidates.empty() || (chain && !why.empty())) return Fail(why, ErrorKind::kForbidden);
  return chain ? LookUp(chain->endpoint) : candidates;
}

class Dialling final : public Operation {
 public:
  Dialling(Dialer& dialer, Workers& resolvers, const Endpoint& endpoint, const ChainedProxy* chain,
           std::shared_ptr<const EgressRules> rules, Dialer::Done done)
      : loop_(dialer.loop()),
        name_(chain != nullptr ? "network.proxy" : endpoint.Text()),
        deadline_(loop_),
        done_(std::move(done)) {
    if (chain != nullptr && chain->is_socks) socks_.emplace(chain->credentials, endpoint);
    lookup_ = resolvers.Run(
        [&dialer, endpoint, chain, rules = std::move(rules)] {
          return Choose(dialer, endpoint, chain, rules.get());
        },
        [this](Result<Candidates> candidates) {
          if (!candidates) return Finish(std::unexpected(candidates.error()));
          candidates_ = *std::move(candidates);
          TryNext(0);
        });
  }

 private:
  void TryNext(int last_error) {
    while (next_ < candidates_.size()) {
      const Candidate& candidate = candidates_[next_++];
      UniqueFd socket(
          ::socket(candidate.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
      if (socket && (::connect(socket.get(), &candidate.address(), candidate.size) == 0 ||
                     errno == EINPROGRESS)) {
        socket_ = std::make_unique<Watch>(loop_, std::move(socket));
        socket_->WhenWritable([this] { OnOutcome(); });
        deadline_.Start(next_ < candidates_.size() ? kTimeBeforeNextAddress : kTimeForLastAddress,
                        [this] { TryNext(ETIMEDOUT); });
        return;
      }
      last_error = errno;
    }
    errno = last_error;
    Finish(SystemError("connect to", name_));
  }

  void OnOutcome() {
    if (const int error = OutcomeOfConnect(socket_->fd()); error != 0) return TryNext(error);
    SendWithoutDelay(socket_->fd());
    deadline_.Start(kTimeForLastAddress, [this] { Finish(Fail("network.proxy does not answer")); });
    Negotiate();
  }

  void Negotiate() {
    if (!socks_ || socks_->wanted() == 0) return Finish(socket_->Release());
    // It is small, and nothing else has been sent.
    const std::string output = socks_->TakeOutput();
    ::send(socket_->fd(), output.data(), output.size(), MSG_NOSIGNAL);
    socket_->WhenReadable([this] {
      std::string input(socks_->wanted(), '\0');
      const ssize_t size = ::recv(socket_->fd(), input.data(), input.size(), 0);
      const Result<> taken =
          size > 0 ? socks_->Take(input.substr(0, size)) : Fail("network.proxy has hung up");
      taken ? Negotiate() : Finish(std::unexpected(taken.error()));
    });
  }

  void Finish(Result<UniqueFd> socket) {
    deadline_.Cancel();
    socket_.reset();
    std::exchange(done_, nullptr)(std::move(socket));
  }

  EventLoop& loop_;
  std::string name_;
  Candidates candidates_;
  std::size_t next_ = 0;
  std::unique_ptr<Operation> lookup_;
  std::unique_ptr<Watch> socket_;
  std::optional<SocksHandshake> socks_;
  Timer deadline_;
  Dialer::Done done_;
};

}  // namespace

Dialer::Dialer(EventLoop& loop, EgressPolicy policy)
    : loop_(loop), policy_(std::move(policy)), resolvers_(loop, kResolverThreads) {}

std::unique_ptr<Operation> Dialer::Dial(const Endpoint& endpoint, const ChainedProxy* chain,
                                        std::shared_ptr<const EgressRules> rules, Done done) {
  return std::make_unique<Dialling>(*this, resolvers_, endpoint, chain, std::move(rules),
                                    std::move(done));
}

Result<std::vector<Address>> Dialer::Vet(const Endpoint& endpoint,
                                         const ChainedProxy* chain) const {
  const Candidates candidates = TRY(Choose(*this, endpoint, chain, nullptr));
  std::vector<Address> addresses;
  for (const Candidate& candidate : candidates)
    addresses.push_back(Address::Of(candidate.address()));
  return addresses;
}

}  // namespace sandlot
