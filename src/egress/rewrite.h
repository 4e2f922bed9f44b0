// The heads that the proxy sends on. Each connection carries one request, so that every request is
// judged and counted.
#pragma once

#include <string>

#include "egress/policy.h"
#include "http/request_parser.h"

namespace sandlot {

struct Forwarding {
  Endpoint endpoint;
  const ChainedProxy* chain = nullptr;
  bool is_tunnel = false;  // After the head, bytes pass as they are.
  std::string head;        // For the server or the chained proxy; may be empty.
  std::string reply;       // For the guest, once connected; may be empty.
};

// Takes CONNECT, a proxy's absolute URL, or a plain path with a Host header.
Result<Forwarding> PlanForwarding(RequestParser& parser, const EgressPolicy& policy);

// `head` is a response's, with its empty line.
std::string WithConnectionClose(std::string_view head);

// The cause is in the status line too, which is all that clients show of a refused tunnel.
std::string RefusalResponse(const Error& error);

}  // namespace sandlot
