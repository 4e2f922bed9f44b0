// One sandbox's way out: an HTTP and CONNECT proxy on its own loopback.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "egress/dialer.h"

namespace sandlot {

inline constexpr std::uint16_t kProxyPort = 3128;

// Further connections wait, for as long as places keep coming free.
inline constexpr std::size_t kMaxRelays = 256;

struct NetworkUsage {
  std::uint64_t requests = 0;         // Plain requests and tunnels, refused ones too.
  std::uint64_t bytes = 0;            // In both directions.
  std::vector<std::string> refusals;  // The last few that differ.
};

class EgressProxy {
 public:
  explicit EgressProxy(Dialer& dialer, std::function<void(std::string_view)> on_refusal = nullptr)
      : dialer_(dialer), on_refusal_(std::move(on_refusal)), retry_(dialer.loop()) {}

  // Takes an unbound TCP socket that was made in the sandbox's network namespace.
  Result<> Listen(UniqueFd socket);

  // In place of listening, it can be given each connection.
  void Adopt(UniqueFd connection);

  // In place of serving connections, it can pass them on.
  void Divert(std::function<void(UniqueFd)> take) { divert_ = std::move(take); }
  // For a sandbox that lasts, where a total of requests or bytes would make no sense.
  void LiftQuotas() { has_quotas_ = false; }

  // Cuts every connection and refuses new ones with that message, until called with an empty one.
  void Bar(std::string why);
  // For all connections from now on. Cuts those that are open if they would be refused, and those
  // that are still being made.
  void Restrict(std::shared_ptr<const EgressRules> rules);

  void Close();  // For good.

  const NetworkUsage& usage() const { return usage_; }

 private:
  class Relay;

  UniqueFd TakeWaiting();
  void Accept();
  void RefuseWaiting();
  Result<> CountRequest();
  Result<> CountBytes(std::size_t bytes);
  void NoteRefusal(const std::string& why);

  Dialer& dialer_;
  std::function<void(std::string_view)> on_refusal_;  // Not told of repeats.
  NetworkUsage usage_;
  std::function<void(UniqueFd)> divert_;
  bool has_quotas_ = true;
  bool is_closed_ = false;
  std::string barred_;
  std::shared_ptr<const EgressRules> rules_;
  std::unique_ptr<Watch> listener_;
  std::list<UniqueFd> adopted_;
  Timer retry_;
  std::list<std::unique_ptr<Operation>> relays_;
};

// The variables by which programs in the sandbox find it.
std::vector<std::pair<std::string, std::string>> ProxyEnvironment();

// Those by which they find a file of certificates to trust.
inline constexpr std::array kCertificateVariables{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE",
                                                  "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                                  "NODE_EXTRA_CA_CERTS"};

}  // namespace sandlot
