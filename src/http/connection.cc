#include "http/connection.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>

#include "base/text.h"

namespace sandlot {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;

constexpr std::uint32_t kMaxHeadBytes = 32768;
constexpr std::size_t kReadBytes = 65536;
// Longer than clients and load balancers keep an idle connection, so that they close it first.
constexpr Seconds kSilence{620};
constexpr Seconds kSilenceWithinRequest{30};
constexpr Seconds kLinger{10};

std::string Head(const HttpResponse& response, bool keep_alive) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n"
      "Connection: {}\r\n",
      response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
      response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

HttpRequest Translate(const Parser::value_type& message) {
  const std::string target(message.target());
  HttpRequest request{.method = std::string(message.method_string()),
                      .path = target.substr(0, target.find('?'))};
  for (const auto& header : message) {
    request.headers.emplace_back(AsciiLower(std::string(header.name_string())),
                                 std::string(header.value()));
  }
  return request;
}

class Connection final : public HttpConnection {
 public:
  Connection(EventLoop& loop, UniqueFd socket, const Router& router, MiB max_body,
             Callback on_closed)
      : router_(router),
        max_body_(max_body),
        socket_(loop, std::move(socket)),
        deadline_(loop),
        on_closed_(std::move(on_closed)) {
    NextRequest(kSilenceWithinRequest);
  }

  bool WindDown() override {
    winding_down_ = true;
    char byte = 0;
    return !idle_ || ::recv(socket_.fd(), &byte, 1, MSG_PEEK) > 0;
  }

  void Interrupt() override {
    if (work_) Answer(ErrorResponse({"the server is shutting down", ErrorKind::kUnavailable}));
  }

 private:
  void Close() { std::exchange(on_closed_, nullptr)(); }
  void CloseAfter(Seconds delay) {
    deadline_.Start(delay, [this] { Close(); });
  }

  void NextRequest(Seconds patience) {
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxHeadBytes);
    parser_->body_limit(max_body_.bytes());
    route_ = nullptr;
    request_ = {};
    idle_ = input_.size() == 0;
    if (idle_) {
      CloseAfter(patience);
      socket_.WhenReadable([this] { Read(); });
    } else {
      deadline_.Start({}, [this] { Parse(); });
    }
  }

  // Returns false once the client has gone.
  bool Receive() {
    std::array<char, kReadBytes> buffer;
    const ssize_t size = ::recv(socket_.fd(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    input_.commit(boost::asio::buffer_copy(input_.prepare(size), boost::asio::buffer(buffer)));
    return true;
  }

  void Read() {
    if (Receive()) {
      Parse();
    } else {
      Close();
    }
  }

  void Parse() {
    const bool was_idle = std::exchange(idle_, false);
    while (!parser_->is_done() && input_.size() > 0) {
      boost::system::error_code error;
      input_.consume(parser_->put(input_.data(), error));
      if (error == http::error::need_more && input_.size() <= kMaxHeadBytes) break;
      if (error) return Refuse(ErrorResponse(Explain(error)));
      if (route_ == nullptr && parser_->is_header_done() && !Admit()) return;
    }
    if (parser_->is_done()) return Handle();
    // The head has one deadline in all; the body must only keep coming.
    if (was_idle || route_ != nullptr || !deadline_.pending()) CloseAfter(kSilenceWithinRequest);
    socket_.WhenReadable([this] { Read(); });
  }

  Error Explain(const boost::system::error_code& error) const {
    if (error == http::error::body_limit) {
      return {
          fmt::format("the request is larger than {} MiB (limits.request_mib)", max_body_.count),
          ErrorKind::kTooLarge};
    }
    if (error == http::error::header_limit || error == http::error::need_more) {
      return {fmt::format("the headers are larger than {} bytes", kMaxHeadBytes),
              ErrorKind::kTooLarge};
    }
    return {"malformed HTTP: " + error.message(), ErrorKind::kInvalidRequest};
  }

  // Looks at the head. Returns false if it has answered already.
  bool Admit() {
    request_ = Translate(parser_->get());
    auto route = router_.Resolve(request_);
    if (route && !(*route)->authorize && !parser_->is_done()) {
      route =
          std::unexpected(ErrorResponse({"this route takes no body", ErrorKind::kInvalidRequest}));
    }
    if (!route) {
      Refuse(route.error());
      return false;
    }
    route_ = *route;
    if (!parser_->is_done() && AsciiLower(request_.Header("expect")) == "100-continue") {
      constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
      ::send(socket_.fd(), kGoOn.data(), kGoOn.size(), MSG_NOSIGNAL);
    }
    return true;
  }

  void Refuse(const HttpResponse& response) {
    keep_alive_ = parser_->is_done() && parser_->keep_alive();
    head_only_ = request_.method == "HEAD";
    Answer(response);
  }

  void Handle() {
    deadline_.Cancel();
    keep_alive_ = parser_->keep_alive();
    head_only_ = request_.method == "HEAD";
    request_.body = std::move(parser_->get().body());
    work_ = route_->handle(std::move(request_),
                           [this](const HttpResponse& response) { Answer(response); });
    if (work_) WatchForHangUp();
  }

  void WatchForHangUp() {
    socket_.WhenReadable([this] {
      if (!Receive()) return Close();
      // A client may send its next requests early, but not without end.
      if (input_.size() < kReadBytes) WatchForHangUp();
    });
  }

  void Answer(const HttpResponse& response) {
    socket_.Cancel();
    keep_alive_ = keep_alive_ && !winding_down_;
    output_ = Head(response, keep_alive_);
    if (!head_only_) output_ += response.body;
    written_ = 0;
    Write();
    work_.reset();
  }

  void Write() {
    const ssize_t size =
        ::send(socket_.fd(), &output_[written_], output_.size() - written_, MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return CloseAfter({});
    written_ += std::max<ssize_t>(size, 0);
    if (written_ < output_.size()) {
      CloseAfter(kSilenceWithinRequest);
      socket_.WhenWritable([this] { Write(); });
      return;
    }
    std::string().swap(output_);
    if (keep_alive_ && !winding_down_) return NextRequest(kSilence);
    ::shutdown(socket_.fd(), SHUT_WR);
    CloseAfter(parser_->is_done() && input_.size() == 0 ? Seconds() : kLinger);
    Linger();
  }

  // Closing with unread input resets the connection, and the client would lose our answer.
  void Linger() {
    socket_.WhenReadable([this] {
      input_.clear();
      if (!Receive()) return Close();
      Linger();
    });
  }

  const Router& router_;
  MiB max_body_;
  Watch socket_;
  Timer deadline_;
  Callback on_closed_;
  boost::beast::flat_buffer input_;
  std::unique_ptr<Parser> parser_;
  HttpRequest request_;
  const Route* route_ = nullptr;
  std::unique_ptr<Operation> work_;
  std::string output_;
  std::size_t written_ = 0;
  bool idle_ = true;
  bool keep_alive_ = false;
  bool head_only_ = false;
  bool winding_down_ = false;
};

}  // namespace

std::unique_ptr<HttpConnection> HttpConnection::Serve(EventLoop& loop, UniqueFd socket,
                                                      const Router& router, MiB max_body,
                                                      Callback on_closed) {
  return std::make_unique<Connection>(loop, std::move(socket), router, max_body,
                                      std::move(on_closed));
}

}  // namespace sandlot
