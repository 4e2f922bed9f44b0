// Blocking HTTP requests, for commands, launchers and workers. Its source is the only file that
// sees libcurl.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "base/units.h"
#include "http/message.h"

namespace sandlot {

struct ClientRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string body;
  int file = -1;  // To be read for the body instead.
  std::function<void(std::size_t bytes)> on_file_read;
  // Or this makes it, on another thread. If it fails, the body is cut short.
  std::function<Result<>(const ByteSink&)> produce;
  ByteSink on_body;                 // Takes the body of a 2xx reply as it arrives,
  bool streams_any_status = false;  // or of any.
  Seconds timeout{};                // None by default, for the whole
  Seconds silence{};                // and for a time in which no byte moves.
  int watched = -1;                 // A socket whose hanging up ends the request.
};

// Each member may be empty.
struct ClientTransport {
  std::string unix_socket;
  std::string proxy;
  std::string addresses;    // PORT:ADDRESS,..., to be dialled whatever the URL names.
  std::string authorities;  // These three are PEM texts.
  std::string certificate;
  std::string key;
  std::string aws_scope;  // With these, requests get Signature V4: "REGION:SERVICE",
  std::string aws_key_id;
  std::string aws_secret;
};

struct ClientReply {
  unsigned status = 0;
  HttpHeaders headers;
  std::string body;
  std::string reason;
};

class HttpClient {
 public:
  explicit HttpClient(ClientTransport transport = {});

  // If there is no reply, the error is kUnavailable, and says only why.
  Result<ClientReply> Fetch(const ClientRequest& request);

  // Asks for another protocol. With the status 101, the reply's body is the start of that, and the
  // functions below carry the rest.
  Result<ClientReply> Upgrade(const ClientRequest& request, std::string_view protocol);
  int socket() const { return socket_; }                    // Only for waiting on.
  Result<> Send(std::string_view bytes, int watched = -1);  // Gives up if `watched` is hung up on.
  Result<std::string> Receive();  // Empty if nothing has come; fails at the end.

  // Passes on what comes from the server and from `local`, until either ends or a handler fails.
  struct Relay {
    ByteSink from_server;
    ByteSink from_local;
    std::function<Result<>()> on_silence;  // Of half a minute.
  };
  void Join(int local, std::string received, const Relay& relay);

 private:
  Result<ClientReply> Perform(const ClientRequest& request, int source);

  std::unique_ptr<void, void (*)(void*)> handle_;
  ClientTransport transport_;
  int socket_ = -1;
};

}  // namespace sandlot
