#include "backend/docker/docker_api.h"

#include <endian.h>
#include <fmt/core.h>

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
  endpoint.transport.authorities = TRY(ReadFile(folder + "/ca.pem"));
  endpoint.transport.certificate = TRY(ReadFile(folder + "/cert.pem"));
  endpoint.transport.key = TRY(ReadFile(folder + "/key.pem"));
  return endpoint;
}

Result<Json> DockerApi::Call(ClientRequest request) {
  request.url.insert(0, endpoint_.url);
  if (!request.produce) request.timeout = kEnginePatience;
  const bool is_tar = request.produce || request.method == "PUT";
  request.headers = {{"Content-Type", is_tar ? "application/x-tar" : "application/json"}};
  return Interpret(client_.Fetch(request));
}

Result<> DockerApi::CallIfThere(ClientRequest request) {
  if (const Result<Json> answer = Call(std::move(request)); Is(answer, ErrorKind::kUnavailable))
    TRY(answer);
  return {};
}

Result<Json> DockerApi::Interpret(const Result<ClientReply>& reply) const {
  if (!reply)
    return Unavailable(fmt::format("Docker at {}: {}", endpoint_.host, reply.error().message));
  Json answer = Json::Parse(reply->body, 64).value_or(Json::FromString(ToUtf8(reply->body)));
  if (reply->status < 300 || reply->status == 304) return answer;
  using enum ErrorKind;
  const ErrorKind kind = reply->status == 404   ? kNotFound
                         : reply->status == 409 ? kConflict
                                                : kUnavailable;
  return Fail(
      "Docker says: " + (answer.is(Json::Kind::kObject) ? answer["message"] : answer).String(),
      kind);
}

Result<Epitaph> DockerApi::Host(const std::string& name, int daemon,
                                const std::function<void()>& on_up) {
  using enum Epitaph::Cause;
  const std::string route = "/containers/" + name;
  HttpClient attached(endpoint_.transport);
  const Result<ClientReply> reply = attached.Upgrade(
      {.method = "POST",
       .url = endpoint_.url + route + "/attach?stream=1&stdin=1&stdout=1&stderr=1"},
      "tcp");
  TRY(Interpret(reply));
  TRY(Call({.method = "POST", .url = route + "/start"}));
  on_up();
  Demultiplexer frames;
  attached.Join(
      daemon, reply->body,
      {.from_server = [&](std::string_view bytes) { return frames.Feed(bytes, daemon); },
       .from_local = [&](std::string_view bytes) { return attached.Send(bytes, daemon); }});
  if (IsHungUp(daemon)) return Epitaph();
  const Result<Json> found = Call({.url = route + "/json"});
  if (Is(found, ErrorKind::kNotFound)) return Epitaph::Of(kEnded, "its container was removed");
  const Json state = TRY(found)["State"];
  if (state["OOMKilled"].text() == "true")
    return Epitaph::Of(kOutOfMemory, "its container ran out of memory");
  return Epitaph::Of(kEnded, fmt::format("its container ended with {} {}", state["ExitCode"].text(),
                                         Trim(frames.errors)));
}

}  // namespace sandlot
