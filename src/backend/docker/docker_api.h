// One connection to Docker's Engine API. It blocks.
#pragma once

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

  // Joins the container's stdin and stdout to `socket` from when `start` has succeeded until either
  // ends. Gives the end of its stderr.
  Result<std::string> Attach(const std::string& name, int socket,
                             const std::function<Result<>()>& start);

 private:
  Result<std::string> AwaitUpgrade(int engine);

  const DockerEndpoint& endpoint_;
  HttpClient client_;
};

}  // namespace sandlot
