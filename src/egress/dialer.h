// Opens the TCP connection that a sandbox asked for, if the policy allows the very address dialled.
#pragma once

#include <memory>
#include <set>

#include "base/workers.h"
#include "egress/policy.h"
#include "egress/rules.h"

namespace sandlot {

class Dialer {
 public:
  // kForbidden is the policy's refusal. With a chained HTTP proxy, the socket leads to that proxy.
  using Done = std::move_only_function<void(Result<UniqueFd>)>;

  Dialer(EventLoop& loop, EgressPolicy policy);

  // `rules` may be null. `done` is never called before this returns.
  std::unique_ptr<Operation> Dial(const Endpoint& endpoint, const ChainedProxy* chain,
                                  std::shared_ptr<const EgressRules> rules, Done done);
  // For a caller that connects by itself, on another thread: the addresses that it may dial, which
  // with a chain are the proxy's. It blocks.
  Result<std::vector<Address>> Vet(const Endpoint& endpoint, const ChainedProxy* chain) const;

  // That port is refused on all this host's addresses, whatever the policy. Add it before dialling.
  void AddOwnPort(std::uint16_t port) { own_ports_.insert(port); }
  bool IsOwnPort(std::uint16_t port) const { return own_ports_.contains(port); }

  EventLoop& loop() const { return loop_; }
  const EgressPolicy& policy() const { return policy_; }

 private:
  EventLoop& loop_;
  EgressPolicy policy_;
  std::set<std::uint16_t> own_ports_;
  Workers resolvers_;
};

}  // namespace sandlot
