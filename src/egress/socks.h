// The client's side of a SOCKS5 handshake (RFC 1928 and 1929), without a socket.
#pragma once

#include "egress/policy.h"

namespace sandlot {

class SocksHandshake {
 public:
  // `credentials` is USER:PASSWORD, or empty. The proxy looks the target's name up.
  SocksHandshake(std::string credentials, Endpoint target);

  std::string TakeOutput() { return std::exchange(output_, {}); }
  // No more may be read, since the rest is the server's. It is 0 once that has been reached.
  std::size_t wanted() const { return expected_ - input_.size(); }
  Result<> Take(std::string_view bytes);

 private:
  enum class Step : std::uint8_t { kMethod, kLogin, kReply, kBoundAddress };

  void Expect(Step step, std::size_t bytes);
  void Connect();

  std::string credentials_;
  Endpoint target_;
  Step step_ = Step::kMethod;
  std::size_t expected_ = 2;
  std::string input_;
  std::string output_;
};

}  // namespace sandlot
