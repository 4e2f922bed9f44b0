// Reads one HTTP/1 request or response, piece by piece. Its source is the only file that sees
// Beast.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "http/message.h"

namespace sandlot {

inline constexpr std::uint32_t kMaxHeadBytes = 32768;

class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Takes what it can from the front of `input`: the head, or else as much of the body as is there.
  Result<> Consume(std::string& input);

  // Its body grows with each call, and may be emptied between them.
  HttpRequest& request();

  bool has_head() const;
  bool done() const;

  // These need the head.
  bool keep_alive() const;
  bool chunked() const;
  bool takes_chunks() const;  // Whether the client can read a chunked reply.
  std::optional<std::uint64_t> content_length() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

// The same for a response.
class ResponseParser {
 public:
  explicit ResponseParser(bool answers_head);
  ~ResponseParser();

  Result<> Consume(std::string& input);
  HttpResponse& response();

  bool has_head() const;
  bool done() const;
  bool ends_at_close() const;
  std::optional<std::uint64_t> content_length() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

std::string_view ReasonPhrase(unsigned status);

}  // namespace sandlot
