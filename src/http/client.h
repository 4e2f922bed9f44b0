// Blocking HTTP requests, for commands. Its source is the only file that sees libcurl.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "http/message.h"

namespace sandlot {

struct ClientRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string body;
  int file = -1;  // To be read for the body instead.
  // Takes the body of a 2xx reply as it arrives.
  std::function<Result<>(std::string_view)> on_body;
};

struct ClientReply {
  unsigned status = 0;
  std::string body;
};

class HttpClient {
 public:
  HttpClient();

  Result<ClientReply> Fetch(const ClientRequest& request);

  // For a protocol of the caller's: connects to the URL's server, with TLS if it says so, and
  // returns the socket, which is only for waiting on.
  Result<int> Connect(const std::string& url);
  Result<> Send(std::string_view bytes);
  Result<std::string> Receive();  // Empty if nothing has come; fails at the end.

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
  int socket_ = -1;
};

}  // namespace sandlot
