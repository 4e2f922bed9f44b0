#include "backend/docker/docker_api.h"

#include <endian.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <cstring>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Seconds kEnginePatience{60};
constexpr std::size_t kKeptErrorBytes = 500;

// Without a terminal, the engine sends stdout and stderr in frames.
class Demultiplexer {
 public:
  Result<> Feed(std::string_view bytes, int output) {
    input_ += bytes;
    std::string_view rest = input_;
    for (Header header{}; rest.size() >= sizeof header;) {
      std::memcpy(&header, rest.data(), sizeof header);
      const std::size_t size = be32toh(header.size);
      if (rest.size() < sizeof header + size) break;
      const std::string_view content = rest.substr(sizeof header, size);
      rest.remove_prefix(sizeof header + size);
      if (header.stream[0] == STDOUT_FILENO) {
        TRY(WriteAll(output, content, "to the daemon"));
      } else {
        errors += content.substr(0, kKeptErrorBytes - errors.size());
      }
    }
    input_.erase(0, input_.size() - rest.size());
    return {};
  }

  std::string errors;

 private:
  struct Header {
    std::array<std::uint8_t, 4> stream;
    std::uint32_t size;
  };

  std::string input_;
};

}  // namespace

Result<DockerEndpoint> DockerEndpoint::From(std::string host) {
  if (host.empty()) host = Environment("DOCKER_HOST");
  if (host.empty()) host = "unix:///var/run/docker.sock";
  DockerEndpoint endpoint{.host = host};
  if (constexpr std::string_view kUnix = "unix://"; host.starts_with(kUnix)) {
    endpoint.url = "http://docker";
    endpoint.transport.unix_socket = host.substr(kUnix.size());
    return endpoint;
  }
  constexpr std::string_view kTcp = "tcp://";
  if (!host.starts_with(kTcp))
    return Fail(fmt::format(
        "docker.host or DOCKER_HOST must start with unix:// or tcp://, unlike {}", Quoted(host)));
  if (host.ends_with('/')) host.pop_back();
  const bool has_tls = !Environment("DOCKER_TLS_VERIFY").empty();
  endpoint.url = (has_tls ? "https://" : "http://") + host.substr(kTcp.size());
  if (!has_tls) return endpoint;
  std::string folder = Environment("DOCKER_CERT_PATH");
  if (folder.empty()) folder = Environment("HOME") + "/.docker";
  endpoint.transport = {.ca_file = folder + "/ca.pem",
                        .certificate = folder + "/cert.pem",
                        .key = folder + "/key.pem"};
  return endpoint;
}

Result<Json> DockerApi::Call(ClientRequest request) {
  request.url.insert(0, endpoint_.url);
  if (request.file < 0) request.timeout = kEnginePatience;
  request.headers = {{"Content-Type", request.file < 0 ? "application/json" : "application/x-tar"}};
  const Result<ClientReply> reply = client_.Fetch(request);
  if (!reply) {
    const std::string_view cause = reply.error().message;
    return Fail(fmt::format("Docker at {}{}", endpoint_.host,
                            cause.substr(std::min(cause.find(": "), cause.size()))),
                ErrorKind::kUnavailable);
  }
  Json answer = Json::Parse(reply->body, 64).value_or(Json::FromString(ToUtf8(reply->body)));
  if (reply->status / 100 == 2) return answer;
  using enum ErrorKind;
  const ErrorKind kind = reply->status == 404   ? kNotFound
                         : reply->status == 409 ? kConflict
                                                : kUnavailable;
  return Fail(
      "Docker says: " + (answer.is(Json::Kind::kObject) ? answer["message"] : answer).String(),
      kind);
}

// Gives what came after the head.
Result<std::string> DockerApi::AwaitUpgrade(int engine) {
  std::string head;
  while (!head.contains("\r\n\r\n")) {
    const std::string piece = TRY(client_.Receive());
    pollfd input{.fd = engine, .events = POLLIN};
    if (piece.empty() &&
        ::poll(&input, 1, static_cast<int>(Milliseconds(kEnginePatience).count())) == 0)
      return Fail("Docker does not answer");
    head += piece;
  }
  if (!head.starts_with("HTTP/1.1 101"))
    return Fail("Docker will not attach: " + head.substr(0, head.find('\r')));
  return head.substr(head.find("\r\n\r\n") + 4);
}

Result<std::string> DockerApi::Attach(const std::string& name, int socket,
                                      const std::function<Result<>()>& start) {
  const int engine = TRY(client_.Connect(endpoint_.url));
  TRY(client_.Send(fmt::format(
      "POST {}/containers/{}/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\nHost: docker\r\n"
      "Connection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
      endpoint_.url.substr(endpoint_.url.rfind('/')), name)));
  Result<std::string> received = TRY(AwaitUpgrade(engine));
  TRY(start());
  Demultiplexer frames;
  std::array<char, 65536> buffer;
  for (; received && frames.Feed(*received, socket); received = client_.Receive()) {
    // TLS may hold more than the socket shows.
    std::array ends{pollfd{.fd = socket, .events = POLLIN}, pollfd{.fd = engine, .events = POLLIN}};
    ::poll(ends.data(), ends.size(), received->empty() ? -1 : 0);
    if (ends[0].revents == 0) continue;
    const ssize_t size = ::read(socket, buffer.data(), buffer.size());
    if (size <= 0 || !client_.Send({buffer.data(), static_cast<std::size_t>(size)}, socket)) break;
  }
  return frames.errors;
}

}  // namespace sandlot
