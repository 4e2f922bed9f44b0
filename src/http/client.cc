#include "http/client.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <future>

#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"
#include "http/request_parser.h"

namespace sandlot {
namespace {

constexpr long kBufferBytes = 512 << 10;
constexpr long kConnectSeconds = 10;
constexpr int kUpgradeMilliseconds = 60'000;
constexpr std::size_t kLargestRefusal = 1 << 20;
constexpr int kSilenceMilliseconds = 30'000;

using CurlList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

CurlList ListOf(const std::string& entry) {
  return {::curl_slist_append(nullptr, entry.c_str()), ::curl_slist_free_all};
}

struct Exchange {
  CURL* handle;
  const ClientRequest& request;
  int source;
  ClientReply reply;
  Result<> outcome;
};

std::size_t TakeBody(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  long status = 0;
  ::curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &status);
  if (exchange.request.on_body && (status / 100 == 2 || exchange.request.streams_any_status)) {
    exchange.outcome = exchange.request.on_body({bytes, size});
  } else {
    exchange.reply.body.append(bytes, size);
  }
  return exchange.outcome ? size : 0;
}

std::size_t TakeHeadLine(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  constexpr std::size_t kBeforeReason = std::string_view("HTTP/1.1 200").size();
  if (const std::string_view line(bytes, size); line.starts_with("HTTP/") && size > kBeforeReason)
    static_cast<Exchange*>(context)->reply.reason = Trim(line.substr(kBeforeReason));
  return size;
}

std::size_t GiveBody(char* buffer, std::size_t /*one*/, std::size_t room, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  const ssize_t size = ::read(exchange.source, buffer, room);
  if (size > 0 && exchange.request.on_file_read) exchange.request.on_file_read(size);
  if (size >= 0) return size;
  exchange.outcome = SystemError("read the file");
  return CURL_READFUNC_ABORT;
}

int GiveUpIfLeft(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return IsHungUp(static_cast<Exchange*>(context)->request.watched) ? 1 : 0;
}

void Aim(CURL* handle, const std::string& url, ClientTransport& transport) {
  ::curl_easy_reset(handle);
  ::curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  ::curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  ::curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  ::curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  ::curl_easy_setopt(handle, CURLOPT_PROXY, transport.proxy.c_str());
  ::curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
  ::curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  ::curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  ::curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  if (!transport.unix_socket.empty())
    ::curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, transport.unix_socket.c_str());
  for (const auto& [option, pem] : {std::pair{CURLOPT_CAINFO_BLOB, &transport.authorities},
                                    {CURLOPT_SSLCERT_BLOB, &transport.certificate},
                                    {CURLOPT_SSLKEY_BLOB, &transport.key}}) {
    curl_blob blob{.data = pem->data(), .len = pem->size(), .flags = CURL_BLOB_COPY};
    if (!pem->empty()) ::curl_easy_setopt(handle, option, &blob);
  }
  // Or the system's authorities would be trusted too.
  if (!transport.authorities.empty()) ::curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  if (transport.aws_scope.empty()) return;
  ::curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + transport.aws_scope).c_str());
  ::curl_easy_setopt(handle, CURLOPT_USERNAME, transport.aws_key_id.c_str());
  ::curl_easy_setopt(handle, CURLOPT_PASSWORD, transport.aws_secret.c_str());
}

void SetBody(CURL* handle, Exchange& exchange) {
  const ClientRequest& request = exchange.request;
  if (request.method == "HEAD") {
    ::curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  } else if (exchange.source >= 0) {
    ::curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    ::curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
    ::curl_easy_setopt(handle, CURLOPT_READFUNCTION, GiveBody);
    ::curl_easy_setopt(handle, CURLOPT_READDATA, &exchange);
  } else if (!request.body.empty() || request.method == "PUT" || request.method == "POST") {
    ::curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.data());
    ::curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                       static_cast<curl_off_t>(request.body.size()));
  }
}

std::string UpgradeHead(const ClientRequest& request, std::string_view protocol) {
  const std::string_view place = std::string_view(request.url).substr(request.url.find("://") + 3);
  const std::string_view host = place.substr(0, place.find('/'));
  std::string head = fmt::format("{} {} HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: {}\r\n",
                                 request.method, place.substr(host.size()), protocol);
  if (FindHeader(request.headers, "host").empty()) head += fmt::format("Host: {}\r\n", host);
  if (protocol == "websocket")
    head +=
        fmt::format("Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {}\r\n", Base64(RandomHex(8)));
  for (const auto& [name, value] : request.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

}  // namespace

HttpClient::HttpClient(ClientTransport transport)
    : handle_(::curl_easy_init(), ::curl_easy_cleanup), transport_(std::move(transport)) {}

Result<ClientReply> HttpClient::Fetch(const ClientRequest& request) {
  if (!request.produce) return Perform(request, request.file);
  Pipe pipe = TRY(MakePipe());
  bool was_refused = false;
  std::future<Result<>> produced = std::async(std::launch::async, [&] {
    const UniqueFd output = std::move(pipe.write);
    return request.produce([&](std::string_view bytes) {
      Result<> sent = WriteAll(output.get(), bytes, "a request");
      was_refused = !sent;
      return sent;
    });
  });
  Result<ClientReply> reply = Perform(request, pipe.read.get());
  pipe.read = {};
  if (const Result<> whole = produced.get(); !was_refused) TRY(whole);
  return reply;
}

Result<ClientReply> HttpClient::Perform(const ClientRequest& request, int source) {
  CURL* handle = handle_.get();
  Exchange exchange{.handle = handle, .request = request, .source = source};
  CurlList headers(nullptr, ::curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    headers.reset(
        ::curl_slist_append(headers.release(), fmt::format("{}: {}", name, value).c_str()));
  }
  Aim(handle, request.url, transport_);
  // By way of a name of ours, so that it does not matter how libcurl reads the URL's host.
  const std::string& addresses = transport_.addresses;
  const CurlList detour = ListOf("::pinned.invalid:" + addresses.substr(0, addresses.find(':')));
  const CurlList pinned = ListOf("pinned.invalid:" + addresses);
  if (!addresses.empty()) {
    ::curl_easy_setopt(handle, CURLOPT_CONNECT_TO, detour.get());
    ::curl_easy_setopt(handle, CURLOPT_RESOLVE, pinned.get());
  }
  ::curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, TakeHeadLine);
  ::curl_easy_setopt(handle, CURLOPT_HEADERDATA, &exchange);
  ::curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                     static_cast<long>(Milliseconds(request.timeout).count()));
  ::curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, request.silence > Seconds() ? 1L : 0L);
  ::curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.silence.count()));
  ::curl_easy_setopt(handle, CURLOPT_NOPROGRESS, request.watched < 0 ? 1L : 0L);
  ::curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, GiveUpIfLeft);
  ::curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &exchange);
  ::curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  ::curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  ::curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferBytes);
  ::curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, TakeBody);
  ::curl_easy_setopt(handle, CURLOPT_WRITEDATA, &exchange);
  SetBody(handle, exchange);
  const CURLcode code = ::curl_easy_perform(handle);
  TRY(exchange.outcome);
  if (code != CURLE_OK) return Unavailable(::curl_easy_strerror(code));
  long status = 0;
  ::curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  exchange.reply.status = status;
  for (curl_header* header = nullptr;
       (header = ::curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr;) {
    exchange.reply.headers.emplace_back(header->name, header->value);
  }
  return std::move(exchange.reply);
}

Result<ClientReply> HttpClient::Upgrade(const ClientRequest& request, std::string_view protocol) {
  Aim(handle_.get(), request.url, transport_);
  ::curl_easy_setopt(handle_.get(), CURLOPT_CONNECT_ONLY, 1L);
  ::curl_easy_setopt(handle_.get(), CURLOPT_FRESH_CONNECT, 1L);
  if (const CURLcode code = ::curl_easy_perform(handle_.get()); code != CURLE_OK)
    return Unavailable(::curl_easy_strerror(code));
  ::curl_easy_getinfo(handle_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  TRY(Send(UpgradeHead(request, protocol)));
  ResponseParser parser(/*answers_head=*/false);
  HttpResponse& response = parser.response();
  std::string input;
  const auto deadline = Clock::now() + Milliseconds(kUpgradeMilliseconds);
  while (!parser.done() && response.body.size() < kLargestRefusal) {
    const Result<std::string> piece = Receive();
    if (!piece && parser.has_head()) break;
    pollfd wait{.fd = socket_, .events = POLLIN};
    if ((TRY(piece).empty() && ::poll(&wait, 1, kUpgradeMilliseconds) == 0) ||
        Clock::now() > deadline)
      return Unavailable("it does not answer");
    input += *piece;
    if (!parser.has_head()) TRY(parser.Consume(input));
    if (parser.has_head() && !parser.done()) TRY(parser.Consume(input));
  }
  return ClientReply{response.status, std::move(response.headers), response.body + input};
}

Result<> HttpClient::Send(std::string_view bytes, int watched) {
  while (!bytes.empty()) {
    std::size_t size = 0;
    const CURLcode code = ::curl_easy_send(handle_.get(), bytes.data(), bytes.size(), &size);
    if (code != CURLE_OK && code != CURLE_AGAIN) return Unavailable("the connection has ended");
    bytes.remove_prefix(size);
    std::array waits{pollfd{.fd = socket_, .events = POLLOUT}, pollfd{.fd = watched}};
    if (code == CURLE_AGAIN) ::poll(waits.data(), waits.size(), -1);
    if (waits[1].revents != 0) return Unavailable("the other side has left");
  }
  return {};
}

Result<std::string> HttpClient::Receive() {
  std::array<char, 65536> buffer;
  std::size_t size = 0;
  const CURLcode code = ::curl_easy_recv(handle_.get(), buffer.data(), buffer.size(), &size);
  if (code != CURLE_AGAIN && size == 0) return Unavailable("the connection has ended");
  return std::string(buffer.data(), size);
}

void HttpClient::Join(int local, std::string received, const Relay& relay) {
  std::array<char, 65536> buffer;
  for (Result<std::string> next = std::move(received); next && relay.from_server(*next);
       next = Receive()) {
    std::array ends{pollfd{.fd = local, .events = POLLIN}, pollfd{.fd = socket_, .events = POLLIN}};
    // TLS may hold more than the socket shows.
    const int ready = ::poll(ends.data(), ends.size(), next->empty() ? kSilenceMilliseconds : 0);
    if (ready == 0 && next->empty() && relay.on_silence && !relay.on_silence()) return;
    if (ends[0].revents == 0) continue;
    const ssize_t size = ::read(local, buffer.data(), buffer.size());
    if (size <= 0 || !relay.from_local({buffer.data(), static_cast<std::size_t>(size)})) return;
  }
}

}  // namespace sandlot
