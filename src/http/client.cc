#include "http/client.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>

namespace sandlot {
namespace {

constexpr long kBufferBytes = 512 << 10;

struct Exchange {
  CURL* handle;
  const ClientRequest& request;
  ClientReply reply;
  Result<> outcome;
};

std::size_t TakeBody(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  long status = 0;
  ::curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &status);
  if (exchange.request.on_body && status / 100 == 2) {
    exchange.outcome = exchange.request.on_body({bytes, size});
  } else {
    exchange.reply.body.append(bytes, size);
  }
  return exchange.outcome ? size : 0;
}

std::size_t GiveBody(char* buffer, std::size_t /*one*/, std::size_t room, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  const ssize_t size = ::read(exchange.request.file, buffer, room);
  if (size >= 0) return size;
  exchange.outcome = SystemError("read the file");
  return CURL_READFUNC_ABORT;
}

void Aim(CURL* handle, const std::string& url, const ClientTransport& transport) {
  ::curl_easy_reset(handle);
  ::curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  ::curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  ::curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  ::curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  ::curl_easy_setopt(handle, CURLOPT_PROXY, "");
  ::curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  for (const auto& [option, path] : {std::pair{CURLOPT_UNIX_SOCKET_PATH, &transport.unix_socket},
                                     {CURLOPT_CAINFO, &transport.ca_file},
                                     {CURLOPT_SSLCERT, &transport.certificate},
                                     {CURLOPT_SSLKEY, &transport.key}}) {
    if (!path->empty()) ::curl_easy_setopt(handle, option, path->c_str());
  }
  // Or the system's authorities would be trusted too.
  if (!transport.ca_file.empty()) ::curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
}

std::unexpected<Error> Unreachable(const std::string& url, CURLcode code) {
  return Fail(fmt::format("{}: {}", url.substr(0, url.find('?')), ::curl_easy_strerror(code)),
              ErrorKind::kUnavailable);
}

}  // namespace

HttpClient::HttpClient(ClientTransport transport)
    : handle_(::curl_easy_init(), ::curl_easy_cleanup), transport_(std::move(transport)) {}

Result<ClientReply> HttpClient::Fetch(const ClientRequest& request) {
  CURL* handle = handle_.get();
  Exchange exchange{.handle = handle, .request = request};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, ::curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    headers.reset(
        ::curl_slist_append(headers.release(), fmt::format("{}: {}", name, value).c_str()));
  }
  Aim(handle, request.url, transport_);
  ::curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                     static_cast<long>(Milliseconds(request.timeout).count()));
  ::curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  ::curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  ::curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferBytes);
  ::curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, TakeBody);
  ::curl_easy_setopt(handle, CURLOPT_WRITEDATA, &exchange);
  if (request.file >= 0) {
    ::curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    ::curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
    ::curl_easy_setopt(handle, CURLOPT_READFUNCTION, GiveBody);
    ::curl_easy_setopt(handle, CURLOPT_READDATA, &exchange);
  } else if (!request.body.empty()) {
    ::curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.data());
    ::curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                       static_cast<curl_off_t>(request.body.size()));
  }
  const CURLcode code = ::curl_easy_perform(handle);
  TRY(exchange.outcome);
  if (code != CURLE_OK) return Unreachable(request.url, code);
  long status = 0;
  ::curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  exchange.reply.status = status;
  return std::move(exchange.reply);
}

Result<int> HttpClient::Connect(const std::string& url) {
  Aim(handle_.get(), url, transport_);
  ::curl_easy_setopt(handle_.get(), CURLOPT_CONNECT_ONLY, 1L);
  ::curl_easy_setopt(handle_.get(), CURLOPT_FRESH_CONNECT, 1L);
  if (const CURLcode code = ::curl_easy_perform(handle_.get()); code != CURLE_OK)
    return Unreachable(url, code);
  ::curl_easy_getinfo(handle_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  return socket_;
}

Result<> HttpClient::Send(std::string_view bytes, int watched) {
  while (!bytes.empty()) {
    std::size_t size = 0;
    const CURLcode code = ::curl_easy_send(handle_.get(), bytes.data(), bytes.size(), &size);
    if (code != CURLE_OK && code != CURLE_AGAIN) return Unreachable("the connection", code);
    bytes.remove_prefix(size);
    std::array waits{pollfd{.fd = socket_, .events = POLLOUT}, pollfd{.fd = watched}};
    if (code == CURLE_AGAIN) ::poll(waits.data(), waits.size(), -1);
    if (waits[1].revents != 0) return Fail("the other side has left", ErrorKind::kUnavailable);
  }
  return {};
}

Result<std::string> HttpClient::Receive() {
  std::array<char, 65536> buffer;
  std::size_t size = 0;
  const CURLcode code = ::curl_easy_recv(handle_.get(), buffer.data(), buffer.size(), &size);
  if (code != CURLE_AGAIN && size == 0)
    return Fail("the connection has ended", ErrorKind::kUnavailable);
  return std::string(buffer.data(), size);
}

}  // namespace sandlot
