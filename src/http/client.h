// Blocking HTTP requests, for commands and launchers. Its source is the only file that sees
// libcurl.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/units.h"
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
  Seconds timeout{};  // None by default.
};

// Paths, each of which may be empty.
struct ClientTransport {
  std::string unix_socket;
  std::string ca_file;
  std::string certificate;
  std::string key;
};

struct ClientReply {
  unsigned status = 0;
  std::string body;
};

class HttpClient {
 public:
  explicit HttpClient(ClientTransport transport = {});

  Result<ClientReply> Fetch(const ClientRequest& request);

  // For a protocol of the caller's: connects to the URL's server, with TLS if it says so, and
  // returns the socket, which is only for waiting on.
  Result<int> Connect(const std::string& url);
  Result<> Send(std::string_view bytes, int watched = -1);  // Gives up if `watched` is hung up on.
  Result<std::string> Receive();  // Empty if nothing has come; fails at the end.

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
  ClientTransport transport_;
  int socket_ = -1;
};

}  // namespace sandlot
