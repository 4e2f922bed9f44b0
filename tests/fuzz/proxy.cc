// What the proxy reads: requests, replies, hosts, rules and SOCKS. Nothing is looked up or dialled.

#include <arpa/inet.h>
#include <curl/curl.h>

#include "api/fastgpt/request_target.h"
#include "base/text.h"
#include "egress/rewrite.h"
#include "egress/rules.h"
#include "egress/socks.h"
#include "fuzz/fuzz.h"

namespace sandlot::fuzz {
namespace {

// The next hop must read one request, with the same body, for the host that has been judged.
bool CheckForwarding(std::string_view input, const EgressPolicy& policy) {
  RequestParser guest;
  std::string unread(input);
  if (!guest.Consume(unread) || !guest.has_head()) return false;
  const Result<Forwarding> plan = PlanForwarding(guest, policy);
  if (!plan) return false;
  Require(plan->head.empty() == (plan->is_tunnel && plan->chain == nullptr));
  if (plan->head.empty()) return true;
  RequestParser next;
  std::string sent = plan->head;
  Require(next.Consume(sent) && next.has_head() && sent.empty());
  const HttpRequest& passed = next.request();
  Require(passed.method == guest.request().method);
  const auto count = [&passed](std::string_view name) {
    return std::ranges::count(passed.headers, name,
                              [](const auto& header) { return AsciiLower(header.first); });
  };
  Require(count("host") == 1 && count("proxy-authorization") == (plan->chain != nullptr ? 1 : 0));
  Require(count("content-length") + count("transfer-encoding") <= 1);
  if (!plan->is_tunnel) {
    Require(next.content_length() == guest.content_length() && next.chunked() == guest.chunked());
    Require(!next.keep_alive());
  }
  if (plan->chain == nullptr) {
    Require(passed.target.starts_with('/'));
  } else {
    const std::string judged = plan->endpoint.Text();
    Require(PlanForwarding(next, policy).value().endpoint.Text() == judged);
    Require(Endpoint::Parse(passed.Header("host"), 80).value_or(Endpoint()).Text() == judged);
  }
  return true;
}

bool CheckProxyRequest(std::string_view input) {
  static const EgressPolicy direct;
  static const EgressPolicy chained =
      EgressPolicy::From({.proxy = "http://u:p@chain.test"}).value();
  return CheckForwarding(input, direct) && CheckForwarding(input, chained);
}

bool CheckReplyHead(std::string_view input) {
  const std::size_t end = input.find("\r\n\r\n");
  if (end == input.npos) return false;
  std::string head(input.substr(0, end + 4));
  std::string rewritten = WithConnectionClose(head);
  Require(rewritten.ends_with("Connection: close\r\n\r\n"));
  ResponseParser before(/*answers_head=*/false);
  if (!before.Consume(head) || !before.has_head()) return false;
  ResponseParser after(/*answers_head=*/false);
  Require(after.Consume(rewritten) && after.has_head() && rewritten.empty());
  Require(after.response().status == before.response().status);
  Require(after.content_length() == before.content_length());
  Require(after.ends_at_close() == before.ends_at_close());
  return true;
}

bool CheckHost(std::string_view input) {
  const std::optional<AddressRange> range = AddressRange::Parse(input);
  if (range) {
    Require(IsPlainName(input, ":./", input.size()));
    Require(range->bits <= 128 && range->Contains(range->first));
    Require(Address::Parse(range->first.Text()).value_or(Address()).bytes == range->first.bytes);
  }
  const std::optional<Endpoint> endpoint = Endpoint::Parse(input, 80);
  if (endpoint) {
    Require(IsPlainName(input, "-._:[]", input.size()));
    Require(Endpoint::Parse(endpoint->Text(), 1).value_or(Endpoint()).Text() == endpoint->Text());
  }
  const Result<EgressPolicy> policy = EgressPolicy::From({.proxy = std::string(input)});
  const ChainedProxy* chain = policy ? policy->ChainFor("a.test", /*is_tunnel=*/true) : nullptr;
  if (chain != nullptr) {
    const EgressPolicy again = EgressPolicy::From({.proxy = chain->Url()}).value();
    Require(again.ChainFor("a.test", /*is_tunnel=*/true)->Url() == chain->Url());
  }
  return range || endpoint || chain != nullptr;
}

// The resolver, whose answer is judged, takes 0x7f.1 and the like for addresses.
std::string AsLookedUp(Endpoint endpoint) {
  if (in_addr address{}; ::inet_aton(endpoint.host.c_str(), &address) != 0)
    endpoint.host = ::inet_ntoa(address);
  return endpoint.Text();
}

// libcurl must find in the URL the host and the port that have been judged, or refuse it.
bool CheckRequestTarget(std::string_view input) {
  const Result<RequestTarget> target = RequestTarget::Parse(input);
  if (!target) return false;
  Require(std::ranges::all_of(target->url, [](char c) { return c > ' ' && c <= '~'; }));
  Require(RequestTarget::Parse(target->url).value().url == target->url);
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, target->url.c_str(), 0) != CURLUE_OK) return false;
  const auto part = [&url](CURLUPart which) {
    char* text = nullptr;
    Require(curl_url_get(url.get(), which, &text, 0) == CURLUE_OK);
    return std::string(std::unique_ptr<char, void (*)(void*)>(text, curl_free).get());
  };
  const std::string found = part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT);
  Require(AsLookedUp(Endpoint::Parse(found, 1).value_or(Endpoint())) ==
          AsLookedUp(target->endpoint));
  return true;
}

// A host, then the rules. They are stored as JSON, and must mean the same when read back.
bool CheckRules(std::string_view input) {
  const std::string host = Endpoint::Parse(TakeLine(input), 80).value_or(Endpoint()).host;
  const Result<EgressRules> rules = EgressRules::Parse(JsonIn(input));
  if (!rules) return false;
  const Json stored = rules->ToJson();
  const EgressRules again = EgressRules::Parse(JsonIn(stored.text())).value();
  Require(again.ToJson().text() == stored.text() && again.Judge(host) == rules->Judge(host));
  return true;
}

// What was sent, and how much of the reply was left for the guest; empty if it did not get there.
std::string Negotiated(const Pieces& pieces) {
  SocksHandshake handshake("u:p", {.host = "a.test", .port = 443});
  std::string sent;
  std::size_t left = 0;
  for (std::string_view piece : pieces) {
    while (!piece.empty() && handshake.wanted() > 0) {
      Require(handshake.wanted() <= 257);
      sent += handshake.TakeOutput();
      const std::string_view taken = piece.substr(0, handshake.wanted());
      if (!handshake.Take(taken)) return "";
      piece.remove_prefix(taken.size());
    }
    left += piece.size();
  }
  if (handshake.wanted() > 0) return "";
  Require(sent.ends_with("a.test\1\xBB"));
  return sent + std::to_string(left);
}

}  // namespace

Target ProxyTarget() {
  return {
      {"Request",
       CheckProxyRequest,
       {"POST http://u@A.test.:81?q HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: x\r\n"
        "Connection: keep-alive\r\nContent-Length: 1\r\n\r\n",
        "PUT /a HTTP/1.1\r\nHost: [2001:db8::1]\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
        "CONNECT 192.0.2.1:443 HTTP/1.0\r\n\r\n"}},
      {"ReplyHead",
       CheckReplyHead,
       {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nKeep-Alive: timeout=5\r\nA: b,\r\n c\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: keep-alive\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nKeep-Alive: a,\r\n b\r\n\r\n"}},
      {"Host",
       CheckHost,
       {"A-b.test.:8080", "[::ffff:192.0.2.1]:1", "2001:db8::/32", "192.0.2.0/24",
        "socks5://u%40:p@[2001:db8::1]/", "192.0.2.1\0x"s}},
      {"RequestTarget",
       CheckRequestTarget,
       {" HTTPS://u:p@x@A.test.:81/a b?q#f", "http:[::ffff:192.0.2.1]?\\@b.test",
        "http://0xc0.0.01001/"}},
      {"Rules",
       CheckRules,
       {"b.a.test\n"
        R"({"defaultAction":"Allow","egress":[{"action":"deny","target":" *.A.test."},)"
        R"({"action":"allow","target":"192.0.2.0/24"}]})",
        "a.test\n"
        R"({"defaultAction":"allow","egress":[{"action":"deny","target":"a.test.."}]})"}},
      {"Socks",
       [](std::string_view input) { return !HoweverCut(input, Negotiated).empty(); },
       {"\5\2\1\0\5\0\0\3\2xyppREST"s, "\5\0\5\0\0\1wxyzpp"s}},
  };
}

}  // namespace sandlot::fuzz
