// Opens the TCP connection that a sandbox asked for, if the policy allows the very address dialled.
#pragma once

#include <memory>

#include "base/workers.h"
#include "egress/policy.h"

namespace sandlot {

class Dialer {
 public:
  // kForbidden is the policy's refusal. With a chained proxy, the socket leads to that proxy.
  using Done = std::move_only_function<void(Result<UniqueFd>)>;

  Dialer(EventLoop& loop, EgressPolicy policy);

  // `done` is never called before this returns.
  std::unique_ptr<Operation> Dial(const Endpoint& endpoint, Done done);

  // That port is refused on all this host's addresses, whatever the policy. Set it before dialling.
  void set_own_port(std::uint16_t port) { own_port_ = port; }
  std::uint16_t own_port() const { return own_port_; }

  EventLoop& loop() const { return loop_; }
  const EgressPolicy& policy() const { return policy_; }

 private:
  EventLoop& loop_;
  EgressPolicy policy_;
  std::uint16_t own_port_ = 0;
  Workers resolvers_;
};

}  // namespace sandlot
