#include "egress/policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "http/message.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestHost = 253;

// Empty if it is no host name.
std::string NormalDomain(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  const bool is_valid = IsPlainName(name, "-._", kLongestHost) && !name.contains("..") &&
                        !name.starts_with('.') && !name.ends_with('.');
  return is_valid ? AsciiLower(name) : "";
}

// The message does not quote it, since it may hold a password.
Result<std::optional<ChainedProxy>> ParseProxy(const NetworkOptions& options,
                                               const std::string& own, std::string_view setting) {
  std::string_view url = own.empty() ? options.proxy : own;
  if (url.empty()) return std::nullopt;
  const auto malformed =
      Fail(fmt::format("{} must be http://[USER:PASSWORD@]HOST[:PORT], or the same with socks5://",
                       own.empty() ? "network.proxy" : setting));
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = AsciiLower(url.substr(0, scheme_end));
  const bool is_socks = scheme == "socks" || scheme == "socks5" || scheme == "socks5h";
  if (scheme_end == url.npos || (scheme != "http" && !is_socks)) return malformed;
  url.remove_prefix(scheme_end + 3);
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::size_t at = url.rfind('@');
  std::optional<Endpoint> endpoint = Endpoint::Parse(url.substr(at + 1), is_socks ? 1080 : 80);
  if (!endpoint) return malformed;
  return ChainedProxy{.endpoint = *std::move(endpoint),
                      .is_socks = is_socks,
                      .credentials = at == url.npos ? "" : PercentDecode(url.substr(0, at)),
                      .judges_addresses = options.leave_addresses_to_proxy,
                      .judges_unknown_names = options.leave_unknown_names_to_proxy};
}

std::string Denied(std::string_view host) { return fmt::format("{} is in network.deny", host); }

std::string NotAllowed(std::string_view host) {
  return fmt::format("{} is not in network.allow", host);
}

}  // namespace

std::optional<Endpoint> Endpoint::Parse(std::string_view authority, std::uint16_t default_port) {
  Endpoint endpoint{.port = default_port};
  const std::size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !authority.ends_with(']')) {
    endpoint.port = ParseNumber<std::uint16_t>(authority.substr(colon + 1)).value_or(0);
    authority = authority.substr(0, colon);
  }
  if (authority.starts_with('[') && authority.ends_with(']')) {
    const auto address = Address::Parse(std::string(authority.substr(1, authority.size() - 2)));
    if (address) endpoint.host = address->Text();
  } else {
    endpoint.host = NormalDomain(authority);
  }
  if (endpoint.host.empty() || endpoint.port == 0) return std::nullopt;
  return endpoint;
}

std::string Endpoint::Text() const {
  return fmt::format("{}:{}", host.contains(':') ? '[' + host + ']' : host, port);
}

std::string ChainedProxy::AuthorizationLine() const {
  return credentials.empty() ? "" : "Proxy-Authorization: Basic " + Base64(credentials) + "\r\n";
}

std::string ChainedProxy::Url() const {
  return fmt::format("{}://{}{}{}", is_socks ? "socks5h" : "http", PercentEncode(credentials, ":"),
                     credentials.empty() ? "" : "@", endpoint.Text());
}

Result<HostList> HostList::Parse(const std::vector<std::string>& entries,
                                 std::string_view setting) {
  HostList list;
  for (const std::string& entry : entries) {
    const bool only_subdomains = entry.starts_with("*.");
    const std::string domain = NormalDomain(entry.substr(only_subdomains ? 2 : 0));
    if (const std::optional<AddressRange> range = AddressRange::Parse(entry)) {
      list.ranges_.push_back(*range);
    } else if (domain.find_first_not_of("0123456789.") != std::string::npos) {
      list.domains_.push_back((only_subdomains ? "." : "") + domain);
    } else {
      return Fail(
          fmt::format("{}: {} is not a domain (example.com, *.example.com) or a range (10.0.0.0/8)",
                      setting, Quoted(entry)));
    }
  }
  return list;
}

bool HostList::Contains(std::string_view host, const std::optional<Address>& address) const {
  const auto has_name = [host](const std::string& domain) {
    return host == domain || host.ends_with(domain.starts_with('.') ? domain : '.' + domain);
  };
  const auto has_address = [&address](const AddressRange& range) {
    return address && (range.Contains(*address) || range.Contains(address->Unwrapped()));
  };
  return std::ranges::any_of(domains_, has_name) || std::ranges::any_of(ranges_, has_address);
}

Result<EgressPolicy> EgressPolicy::From(const NetworkOptions& options) {
  EgressPolicy policy;
  policy.allow_ = TRY(HostList::Parse(options.allow, "network.allow"));
  policy.deny_ = TRY(HostList::Parse(options.deny, "network.deny"));
  policy.allow_internal_ = TRY(HostList::Parse(options.allow_internal, "network.allow_internal"));
  policy.requests_ = options.requests;
  policy.traffic_ = options.traffic;
  policy.plain_chain_ = TRY(ParseProxy(options, options.http_proxy, "network.http_proxy"));
  policy.tunnel_chain_ = TRY(ParseProxy(options, options.https_proxy, "network.https_proxy"));
  policy.no_proxy_ = TRY(HostList::Parse(options.no_proxy, "network.no_proxy"));
  const bool has_chain = policy.plain_chain_ || policy.tunnel_chain_;
  if (options.leave_addresses_to_proxy &&
      (!has_chain || policy.allow_.has_ranges() || policy.deny_.has_ranges())) {
    return Fail(
        "network.leave_addresses_to_proxy needs network.proxy, and no ranges in network.allow or "
        "network.deny");
  }
  if (options.leave_unknown_names_to_proxy && policy.allow_.has_ranges())
    return Fail("network.leave_unknown_names_to_proxy needs a network.allow without ranges");
  if (!options.ca_file.empty()) {
    policy.certificates_ = TRY(ReadTextFile(options.ca_file));
    if (!policy.certificates_.contains("-----BEGIN CERTIFICATE-----") ||
        policy.certificates_.contains("PRIVATE KEY-----")) {
      return Fail("network.ca_file must hold PEM certificates and no key, since runs can read it");
    }
  }
  return policy;
}

const ChainedProxy* EgressPolicy::ChainFor(const std::string& host, bool is_tunnel) const {
  const std::optional<ChainedProxy>& chain = is_tunnel ? tunnel_chain_ : plain_chain_;
  return chain && !no_proxy_.Contains(host, Address::Parse(host)) ? &*chain : nullptr;
}

std::optional<std::string> EgressPolicy::JudgeName(const std::string& host) const {
  if (deny_.Contains(host, {})) return Denied(host);
  const bool address_may_decide =
      allow_.has_ranges() || (allow_internal_.has_ranges() && Address::Parse(host));
  if (allow_.empty() || address_may_decide || allow_.Contains(host, {}) ||
      allow_internal_.Contains(host, {})) {
    return std::nullopt;
  }
  return NotAllowed(host);
}

std::optional<std::string> EgressPolicy::JudgeAddress(const std::string& host,
                                                      const Address& address) const {
  if (deny_.Contains(host, address)) return Denied(host);
  if (allow_internal_.Contains(host, address)) return std::nullopt;
  if (const std::string_view kind = InternalKind(address); !kind.empty()) {
    // Without the address, which would tell a guest how the internal network is laid out.
    return fmt::format("{} is an internal address ({}), and not in network.allow_internal", host,
                       kind);
  }
  if (allow_.empty() || allow_.Contains(host, address)) return std::nullopt;
  return NotAllowed(host);
}

}  // namespace sandlot
