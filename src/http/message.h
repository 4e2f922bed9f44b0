// HTTP as the doors see it.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/event_loop.h"
#include "base/result.h"

namespace sandlot {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// Empty if there is none.
std::string_view FindHeader(const HttpHeaders& headers, std::string_view lower_case_name);

// Takes a request's body as it arrives, so that it is never all in memory.
class BodySink : public Operation {
 public:
  virtual Result<> Write(std::string_view bytes) = 0;

  // While it is full the client is not read, until the sink calls `on_room`.
  virtual bool is_full() const { return false; }
  Callback on_room;
};

struct HttpRequest {
  std::string method;
  std::string target;   // As it was sent.
  HttpHeaders headers;  // As they were sent.
  std::string body;
  std::unique_ptr<BodySink> sink;     // In place of the body, for a route that asks for one.
  std::vector<std::string> captures;  // The decoded segments that the route's "{}" stand for.
  std::any caller;                    // What the route's check of the key found.

  // Without the query, and not decoded.
  std::string_view Path() const { return std::string_view(target).substr(0, target.find('?')); }

  // Decoded, but not checked to be text.
  HttpHeaders Query() const;

  std::string_view Header(std::string_view lower_case_name) const {
    return FindHeader(headers, lower_case_name);
  }
  // Nothing if the header Authorization has no such scheme.
  std::optional<std::string_view> BearerToken() const;
};

struct FileBody {
  UniqueFd file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// A body that is still being written. It is buffered, so a writer of much should wait while it is
// full. After status 101 it is all that is sent, and what the client sends goes to `on_input`.
struct LiveBody {
  void Append(std::string_view text, bool is_last = false);
  void Break();  // Ends it so that the client can tell that it is not whole.
  void TakeInput(bool wanted);
  bool is_full() const { return unsent.size() >= (256 << 10); }

  std::optional<std::uint64_t> size;
  std::string_view heartbeat;  // Sent after a silence, which proxies would take for the end.
  bool is_endless = false;     // So a shutdown does not wait for it.
  // These two are not called once the route's operation is gone.
  std::function<void()> on_room;
  std::function<void(std::string_view)> on_input;

  // For the connection.
  std::string unsent;
  bool ended = false;
  bool is_broken = false;
  bool takes_input = true;
  Callback on_change;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  HttpHeaders headers;
  std::string_view content_type = "application/json";
  // Either takes the place of `body`.
  FileBody file;
  std::shared_ptr<LiveBody> live;
};

// An error is answered with ErrorResponse.
using Respond = std::move_only_function<void(Result<HttpResponse>)>;

// {"error": {"kind", "message"}}, with the status and headers that go with that kind.
HttpResponse ErrorResponse(const Error& error);

// Of a query or a form.
HttpHeaders DecodeForm(std::string form);

// A "%" that starts no escape stays as it is.
std::string PercentDecode(std::string_view text);

}  // namespace sandlot
