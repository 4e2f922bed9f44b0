// One connection to Docker's Engine API. It blocks.
#pragma once

#include "backend/container/engine.h"
#include "base/json.h"
#include "http/client.h"

namespace sandlot {

struct DockerEndpoint {
  // `host` is as in DOCKER_HOST, which it defaults to. TLS is set up by Docker's usual variables.
  static Result<DockerEndpoint> From(std::string host);

  std::string host;
  std::string url;  // With the API's version, once that is agreed.
  ClientTransport transport;
};

class DockerApi {
 public:
  explicit DockerApi(const DockerEndpoint& endpoint)
      : endpoint_(endpoint), client_(endpoint.transport) {}

  // The request's URL is only a path. 404 is kNotFound, 409 kConflict, and all else kUnavailable.
  Result<Json> Call(ClientRequest request);

  // The same, where what is not there, or is on its way out, is no failure.
  Result<> CallIfThere(ClientRequest request);

  // Starts the container, calls `on_up`, and joins its stdin and stdout to `daemon` until either
  // ends.
  Result<Epitaph> Host(const std::string& name, int daemon, const std::function<void()>& on_up);

 private:
  Result<Json> Interpret(const Result<ClientReply>& reply) const;

  const DockerEndpoint& endpoint_;
  HttpClient client_;
};

}  // namespace sandlot
