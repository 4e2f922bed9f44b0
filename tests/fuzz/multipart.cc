// What a client sends: multipart forms, and the requests, queries and WebSockets around them.

#include "http/multipart.h"

#include <fmt/core.h>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "http/connection.h"
#include "http/websocket.h"

namespace sandlot::fuzz {
namespace {

struct Form {
  bool operator==(const Form&) const = default;

  HttpHeaders parts;  // The names and contents of those that have ended.
  bool is_whole = false;
};

Form FormIn(MultipartReader reader, const Pieces& pieces) {
  using enum MultipartReader::Piece::Kind;
  Form form;
  HttpHeaders open;
  for (auto piece = pieces.begin(); const auto next = reader.Next();) {
    form.is_whole = next->kind == kEnd;
    if (form.is_whole || (next->kind == kNeedsMore && piece == pieces.end())) break;
    if (next->kind == kNeedsMore) reader.Add(*piece++);
    if (next->kind == kPartBegins) open.emplace_back(next->text, "");
    if (next->kind == kContent) open.at(0).second += next->text;
    if (next->kind == kPartEnds) form.parts.push_back(std::exchange(open, {}).at(0));
    Require(open.size() <= 1);
  }
  return form;
}

// The content type, then the body.
bool CheckForm(std::string_view input) {
  const std::string_view type = TakeLine(input);
  const Result<MultipartReader> reader = MultipartReader::For(type);
  if (!reader || type.contains('\r')) return false;
  return HoweverCut(input, std::bind_front(FormIn, *reader)).is_whole;
}

bool CheckPartsContent(std::string_view input) {
  const std::string content(input);
  if ((content + "\r\n").contains("\r\n--B\r\n") || content.contains("\r\n--B--")) return false;
  const std::string body = "--B\r\nContent-Disposition: x; name=a\r\n\r\n" + content + "\r\n--B--";
  Require(FormIn(MultipartReader::For("multipart/x; boundary=B").value(), CutUp(body)) ==
          Form{.parts{{"a", content}}, .is_whole = true});
  return true;
}

// Empty unless it is whole.
std::string RequestIn(const Pieces& pieces) {
  RequestParser parser;
  if (!ReadRequest(parser, pieces)) return "";
  const HttpRequest& request = parser.request();
  std::string head = request.method + " " + request.target;
  for (const auto& [name, value] : request.headers) head.append(" ").append(name).append(value);
  Require(head.find_first_of("\r\n\0"s) == std::string::npos);
  Require(parser.chunked() || parser.content_length().value_or(0) == request.body.size());
  return head + request.body;
}

// Whatever is sent, what comes back is a row of whole answers.
bool CheckConnection(std::string_view input) {
  const auto echo = [](const HttpRequest& request, Respond respond) -> Handled {
    Require(request.captures.size() == 2 && IsUtf8(request.captures[0] + request.captures[1]));
    respond(HttpResponse{.body = request.body});
    return nullptr;
  };
  Router router;
  router.Add({.method = "PUT",
              .path = "/a/{}/{...}",
              .authorize = [](const HttpRequest& head) -> Result<> {
                return head.BearerToken() == "k" ? Result<>() : Invalid("no key");
              },
              .handle = echo});
  if (input.contains("HEAD")) return false;  // Its answer has a length, but no body.
  EventLoop loop;
  Peer client;
  bool is_closed = false;
  std::unique_ptr<HttpConnection> connection;
  connection = HttpConnection::Serve(loop, client.TakeNearEnd(), router, MiB{1}, [&] {
    is_closed = true;
    connection.reset();
  });
  client.Send(loop, CutUp(input), is_closed);
  bool is_served = false;
  for (std::string& unread = client.received; !unread.empty();) {
    ResponseParser parser(/*answers_head=*/false);
    Require(parser.Consume(unread) && parser.Consume(unread) && parser.done());
    const HttpResponse& answer = parser.response();
    Require(answer.status < 400 ||
            (answer.status < 500 && !JsonIn(answer.body)["error"]["message"].String().empty()));
    is_served = is_served || answer.status == 200;
  }
  return is_served;
}

bool CheckQuery(std::string_view input) {
  Require(PercentDecode(PercentEncode(input)) == input);
  const HttpHeaders parameters = DecodeForm(std::string(input));
  std::string target = "/?";
  for (const auto& [name, value] : parameters)
    target += fmt::format("{}={}&", PercentEncode(name), PercentEncode(value));
  Require(HttpRequest{.target = target}.Query() == parameters);
  return !parameters.empty();
}

std::vector<std::string> MessagesIn(const Pieces& pieces) {
  std::vector<std::string> messages;
  const auto keep = [&](WebSocket::Kind kind, std::string_view message) {
    messages.push_back(kind == WebSocket::Kind::kText && !IsUtf8(message) ? "not text"
                                                                          : ">" + ToUtf8(message));
  };
  WebSocket socket(WebSocket::Role::kServer,
                   {.write = [](std::string_view) {}, .on_message = keep});
  for (const std::string_view piece : pieces) {
    if (!socket.Receive(piece)) break;
  }
  Require(std::ranges::count(messages, "not text") == 0);
  return messages;
}

}  // namespace

Target MultipartTarget() {
  const std::string sized =
      "PUT /a/%41/c/d?e HTTP/1.1\r\nAuthorization: Bearer k\r\nX-Request-ID: 1\r\n"
      "Expect: 100-continue\r\nContent-Length: 2\r\n\r\nab";
  const std::string chunked =
      "PUT /a/b/ HTTP/1.1\r\nAuthorization: Bearer\r\n k\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2;x=\"y\"\r\nab\r\n0\r\nA: b\r\n\r\n";
  return {
      {"Form",
       CheckForm,
       {"multipart/form-data; a=b; boundary=\"B;1\"\nfirst\r\n--B;1\r\nContent-Disposition: "
        "form-data; name=\"a\"; filename=b\r\n\r\nx\r\n--B;1x\r\n--B;1\r\n\r\n\r\n--B;1--last"}},
      {"PartsContent", CheckPartsContent, {"\r\n--\r\n--Bx\r\n--B-\r\n\r\n"}},
      {"Request",
       [](std::string_view input) { return !HoweverCut(input, RequestIn).empty(); },
       {sized, chunked}},
      {"Connection", CheckConnection, {sized + chunked + "GET /a/b/c HTTP/1.0\r\n\r\n"}},
      {"Query", CheckQuery, {"a=b+c&%41%zz=%00&&d"}},
      {"WebSocket",
       [](std::string_view input) { return !HoweverCut(input, MessagesIn).empty(); },
       {"\x01\x81\0\0\0\0x\x89\x80\0\0\0\0\x80\x81\1\2\3\4y\x88\x82\0\0\0\0\3\xE8"s}},
  };
}

}  // namespace sandlot::fuzz
