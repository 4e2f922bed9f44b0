// Where a sandbox may connect to: a pure function of the name that it asked for and the address
// that would be dialled.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/units.h"
#include "egress/address.h"

namespace sandlot {

// The settings in the section `network`; see docs/network.md.
struct NetworkOptions {
  bool enabled = false;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> allow_internal;
  std::string proxy;
  std::string http_proxy;  // These two in place of that.
  std::string https_proxy;
  std::vector<std::string> no_proxy;
  bool leave_addresses_to_proxy = false;
  bool leave_unknown_names_to_proxy = false;
  std::string ca_file;
  std::uint64_t requests = 1000;
  MiB traffic{256};
};

struct Endpoint {
  // Takes HOST[:PORT] or [IPV6][:PORT].
  static std::optional<Endpoint> Parse(std::string_view authority, std::uint16_t default_port);

  std::string Text() const;

  std::string host;  // In lower case, without brackets or a final dot.
  std::uint16_t port = 0;
};

// Domains and address ranges. "example.com" takes in its subdomains; "*.example.com" only those.
class HostList {
 public:
  static Result<HostList> Parse(const std::vector<std::string>& entries, std::string_view setting);

  bool empty() const { return domains_.empty() && ranges_.empty(); }
  bool has_ranges() const { return !ranges_.empty(); }
  bool Contains(std::string_view host, const std::optional<Address>& address) const;

 private:
  std::vector<std::string> domains_;
  std::vector<AddressRange> ranges_;
};

struct ChainedProxy {
  std::string AuthorizationLine() const;  // A whole header line, or empty.
  std::string Url() const;

  Endpoint endpoint;
  bool is_socks = false;
  std::string credentials;  // USER:PASSWORD, or empty.
  bool judges_addresses = false;
  bool judges_unknown_names = false;
};

class EgressPolicy {
 public:
  static Result<EgressPolicy> From(const NetworkOptions& options);

  // Each returns why the connection is refused, if it is. The first comes before the name is
  // looked up, since a lookup too can carry data out.
  std::optional<std::string> JudgeName(const std::string& host) const;
  std::optional<std::string> JudgeAddress(const std::string& host, const Address& address) const;

  // Null for a direct connection.
  const ChainedProxy* ChainFor(const std::string& host, bool is_tunnel) const;
  std::uint64_t requests() const { return requests_; }
  MiB traffic() const { return traffic_; }

  // Authorities that guests are to trust besides the image's, as PEM.
  const std::string& certificates() const { return certificates_; }

 private:
  HostList allow_;
  HostList deny_;
  HostList allow_internal_;
  std::optional<ChainedProxy> plain_chain_;
  std::optional<ChainedProxy> tunnel_chain_;
  HostList no_proxy_;
  std::uint64_t requests_ = 0;
  MiB traffic_;
  std::string certificates_;
};

}  // namespace sandlot
