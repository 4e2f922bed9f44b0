#include "api/fastgpt/http_helper.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <sys/socket.h>

#include <map>

#include "api/fastgpt/request_target.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "http/client.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostRequestsAtOnce = 1024;
constexpr std::size_t kLongestHelperHead = 256 << 10;
constexpr std::string_view kTokenPunctuation = "!#$%&'*+-.^_`|~";

struct AskedRequest {
  Json head;
  std::string body;
};

// Blocks, until the guest has sent it or has been ended.
Result<AskedRequest> ReadAsked(int guest, MiB most_body) {
  std::string input;
  std::array<char, 65536> piece;
  const auto receive = [&]() -> Result<std::string_view> {
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(guest, piece.data(), piece.size(), 0));
    if (size <= 0) return Fail("the request was cut short");
    return std::string_view(piece.data(), size);
  };
  while (!input.contains('\n')) {
    if (input.size() > kLongestHelperHead) return Fail("Request headers too large");
    input += TRY(receive());
  }
  const std::size_t line = input.find('\n');
  AskedRequest asked{.head = TRY(Json::Parse(input.substr(0, line), 4)),
                     .body = input.substr(line + 1)};
  const std::uint64_t size = ParseNumber<std::uint64_t>(asked.head["size"].text()).value_or(0);
  // One that is too large is read all the same, or the guest would not get to our answer.
  for (std::uint64_t taken = asked.body.size(); taken < size;) {
    const std::string_view bytes = TRY(receive());
    taken += bytes.size();
    if (asked.body.size() <= most_body.bytes()) asked.body += bytes;
  }
  return asked;
}

Result<HttpHeaders> HeadersFor(const AskedRequest& asked, bool is_proxied) {
  HttpHeaders headers;
  for (auto members = asked.head["headers"].Items(); const auto member = members.Next();) {
    const std::string name = AsciiLower(member->name);
    const std::string value = member->value.is(Json::Kind::kString)
                                  ? member->value.String()
                                  : std::string(member->value.text());
    if (!IsPlainName(name, kTokenPunctuation, 256) ||
        value.find_first_of({"\r\n\0", 3}) != value.npos)
      return Fail("Invalid header " + Quoted(member->name));
    const bool is_ours = name == "content-length" || name == "transfer-encoding" ||
                         name == "proxy-authorization" || (is_proxied && name == "host");
    if (!is_ours) headers.emplace_back(member->name, value);
  }
  // An empty one keeps libcurl from adding its own.
  if (FindHeader(headers, "content-type").empty())
    headers.emplace_back("Content-Type", asked.body.empty() ? "" : "application/json");
  for (const char* name : {"accept", "expect"}) {
    if (FindHeader(headers, name).empty()) headers.emplace_back(name, "");
  }
  return headers;
}

Result<ClientTransport> TransportTo(const Dialer& dialer, const RequestTarget& target) {
  const ChainedProxy* chain = dialer.policy().ChainFor(target.endpoint.host, target.is_secure);
  const Result<std::vector<Address>> vetted = dialer.Vet(target.endpoint, chain);
  if (Is(vetted, ErrorKind::kForbidden) &&
      !vetted.error().message.ends_with(" is not in network.allow"))
    return Fail("Request to private network not allowed");
  TRY(vetted);
  if (chain != nullptr) return ClientTransport{.proxy = chain->Url()};
  std::vector<std::string> addresses;
  for (const Address& address : *vetted)
    addresses.push_back(address.is_v4() ? address.Text() : "[" + address.Text() + "]");
  return ClientTransport{.addresses =
                             fmt::format("{}:{}", target.endpoint.port, fmt::join(addresses, ","))};
}

Json DescribeReply(const ClientReply& reply) {
  std::map<std::string, std::vector<std::string>> headers;
  for (const auto& [name, value] : reply.headers)
    headers[AsciiLower(ToUtf8(name))].push_back(ToUtf8(value));
  JsonWriter json;
  json.BeginObject().Member("status", reply.status).Member("statusText", ToUtf8(reply.reason));
  json.Key("headers").BeginObject();
  for (const auto& [name, values] : headers) {
    name == "set-cookie" ? json.Key(name).Array(values)
                         : json.Member(name, fmt::format("{}", fmt::join(values, ", ")));
  }
  return json.EndObject().EndObject().TakeJson();
}

}  // namespace

HttpHelper::HttpHelper(Dialer& dialer, const HttpHelperLimits& limits)
    : dialer_(dialer), limits_(limits), workers_(dialer.loop(), kMostRequestsAtOnce) {
  if (const std::string& extra = dialer.policy().certificates(); !extra.empty())
    authorities_ = ReadFile("/etc/ssl/certs/ca-certificates.crt").value_or("") + "\n" + extra;
}

std::function<void(UniqueFd)> HttpHelper::ForOneRun() {
  // The runner counts too, and says so to the code.
  return [this, count = std::uint64_t{0}](UniqueFd guest) mutable {
    if (++count <= limits_.requests)
      workers_.Post([this, guest = std::move(guest)] { Serve(guest); });
  };
}

void HttpHelper::Serve(const UniqueFd& guest) const {
  // A guest that has died unheard must not keep this thread.
  const timeval patience{.tv_sec = static_cast<time_t>(limits_.timeout.count()) + 1};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(guest.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const Result<Json> outcome = Perform(guest.get());
  const Json trailer = outcome ? *outcome
                               : JsonWriter()
                                     .BeginObject()
                                     .Member("error", ToUtf8(outcome.error().message))
                                     .EndObject()
                                     .TakeJson();
  std::ignore = WriteAll(guest.get(), fmt::format("\n{}", trailer.text()), "to a guest");
}

Result<Json> HttpHelper::Perform(int guest) const {
  AskedRequest asked = TRY(ReadAsked(guest, limits_.body));
  const RequestTarget target = TRY(RequestTarget::Parse(asked.head["url"].String()));
  if (asked.body.size() > limits_.body.bytes()) return Fail("Request body too large");
  ClientTransport transport = TRY(TransportTo(dialer_, target));
  transport.authorities = authorities_;

  const std::string method = AsciiUpper(asked.head["method"].String());
  if (!method.empty() && (!IsPlainName(method, kTokenPunctuation, 32) || method == "CONNECT"))
    return Fail("Invalid method " + Quoted(method));
  const Milliseconds wished(ParseNumber<double>(asked.head["timeout_ms"].text()).value_or(0));
  auto headers = TRY(HeadersFor(asked, !transport.proxy.empty()));
  std::uint64_t received = 0;
  const ClientRequest request{
      .method = method.empty() ? "GET" : method,
      .url = target.url,
      .headers = std::move(headers),
      .body = std::move(asked.body),
      .on_body = [&](std::string_view bytes) -> Result<> {
        received += bytes.size();
        if (received > limits_.response.bytes()) return Fail("Response too large");
        return WriteAll(guest, bytes, "to a guest");
      },
      .streams_any_status = true,
      .timeout = wished > Seconds() ? std::clamp<Seconds>(wished, Milliseconds(1), limits_.timeout)
                                    : limits_.timeout,
      .watched = guest};
  const Result<ClientReply> reply = HttpClient(std::move(transport)).Fetch(request);
  if (!reply && reply.error().message.starts_with("Timeout")) return Fail("Request timeout");
  return DescribeReply(TRY(reply));
}

}  // namespace sandlot
