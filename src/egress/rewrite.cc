#include "egress/rewrite.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot {
namespace {

bool IsHopByHop(std::string_view name) {
  const std::string lower = AsciiLower(name);
  return lower == "connection" || lower == "keep-alive" || lower == "proxy-connection" ||
         lower == "proxy-authorization" || lower == "upgrade";
}

// We write these ourselves, so that the next hop cannot read the request otherwise than we did.
bool IsFraming(std::string_view name) {
  const std::string lower = AsciiLower(name);
  return lower == "host" || lower == "content-length" || lower == "transfer-encoding";
}

Result<Endpoint> EndpointOf(std::string_view authority, std::uint16_t default_port) {
  std::optional<Endpoint> endpoint = Endpoint::Parse(authority, default_port);
  if (!endpoint) return Invalid("the request names no valid host and port");
  return *std::move(endpoint);
}

// After its handshake, a SOCKS proxy is as good as the server.
const ChainedProxy* IfHttp(const ChainedProxy* chain) {
  return chain != nullptr && !chain->is_socks ? chain : nullptr;
}

Result<Forwarding> PlanTunnel(const HttpRequest& request, const EgressPolicy& policy) {
  Forwarding plan{.endpoint = TRY(EndpointOf(request.target, 0)), .is_tunnel = true};
  plan.chain = policy.ChainFor(plan.endpoint.host, /*is_tunnel=*/true);
  if (const ChainedProxy* chain = IfHttp(plan.chain)) {
    plan.head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", plan.endpoint.Text(),
                            chain->AuthorizationLine());
  } else {
    plan.reply = "HTTP/1.1 200 Connection established\r\n\r\n";
  }
  return plan;
}

}  // namespace

Result<Forwarding> PlanForwarding(RequestParser& parser, const EgressPolicy& policy) {
  constexpr std::string_view kScheme = "http://";
  const HttpRequest& request = parser.request();
  if (request.method == "CONNECT") return PlanTunnel(request, policy);

  std::string_view authority = request.Header("host");
  std::string path = request.target;
  if (AsciiLower(path.substr(0, kScheme.size())) == kScheme) {
    const std::size_t end = std::min(path.find_first_of("/?#", kScheme.size()), path.size());
    authority = std::string_view(request.target).substr(kScheme.size(), end - kScheme.size());
    authority.remove_prefix(authority.rfind('@') + 1);
    path.replace(0, end, path[end] == '/' ? "" : "/");
  } else if (!path.starts_with('/')) {
    return Invalid("only http:// is forwarded; HTTPS and other protocols need a CONNECT tunnel");
  }
  Forwarding plan{.endpoint = TRY(EndpointOf(authority, 80))};
  plan.chain = policy.ChainFor(plan.endpoint.host, /*is_tunnel=*/false);
  const ChainedProxy* chain = IfHttp(plan.chain);
  // The client's own name for the server stands, unless another proxy might dial it.
  const std::string_view named = request.Header("host");
  const std::string_view host = chain || named.empty() ? authority : named;
  plan.head =
      fmt::format("{} {}{} HTTP/1.{}\r\nHost: {}\r\n{}", request.method,
                  chain ? std::string(kScheme).append(authority) : "", path,
                  parser.takes_chunks() ? 1 : 0, host, chain ? chain->AuthorizationLine() : "");
  for (const auto& [name, value] : request.headers) {
    if (!IsHopByHop(name) && !IsFraming(name)) plan.head += fmt::format("{}: {}\r\n", name, value);
  }
  if (const auto length = parser.content_length()) {
    plan.head += fmt::format("Content-Length: {}\r\n", *length);
  }
  if (parser.chunked()) plan.head += "Transfer-Encoding: chunked\r\n";
  plan.head += "Connection: close\r\n\r\n";
  return plan;
}

std::string WithConnectionClose(std::string_view head) {
  std::string rewritten;
  for (bool is_kept = true; const std::string_view line : Split(head, '\n')) {
    const bool goes_on_with_header = line.starts_with(' ') || line.starts_with('\t');
    if (!goes_on_with_header) is_kept = line != "\r" && !IsHopByHop(line.substr(0, line.find(':')));
    if (is_kept) rewritten.append(line).push_back('\n');
  }
  return rewritten + "Connection: close\r\n\r\n";
}

std::string RefusalResponse(const Error& error) {
  unsigned status = error.kind == ErrorKind::kInternal ? 502 : 400;
  if (error.kind == ErrorKind::kForbidden) status = 403;
  const std::string why = "Sandlot: " + error.message;
  return fmt::format(
      "HTTP/1.1 {0} {1}\r\nContent-Type: text/plain\r\nContent-Length: {2}\r\n"
      "Connection: close\r\n\r\n{1}\n",
      status, why, why.size() + 1);
}

}  // namespace sandlot
