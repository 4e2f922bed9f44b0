#include "http/connection.h"

#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>
#include <optional>

#include "base/text.h"
#include "http/request_parser.h"

namespace sandlot {
namespace {

constexpr std::size_t kReadBytes = 65536;
constexpr std::uint64_t kFileBytesPerTurn = 1 << 20;
// More than any route leaves unsent. Only pings whose answers are not read come to that.
constexpr std::size_t kMostUnsent = 4 << 20;
// Longer than clients and load balancers keep an idle connection, so that they close it first.
constexpr Seconds kSilence{620};
constexpr Seconds kSilenceWithinRequest{30};
constexpr Seconds kLinger{10};
constexpr Seconds kHeartbeat{15};
constexpr unsigned kSwitchingProtocols = 101;

std::string Head(const HttpResponse& response, bool keep_alive, bool chunked) {
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\n", response.status, ReasonPhrase(response.status));
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (response.status == kSwitchingProtocols) return head + "Connection: Upgrade\r\n\r\n";
  if (!response.content_type.empty())
    head += fmt::format("Content-Type: {}\r\n", response.content_type);
  if (chunked) head += "Transfer-Encoding: chunked\r\n";
  const auto size = response.live ? response.live->size : response.body.size() + response.file.size;
  if (size && response.status != 204 && response.status != 304) {
    head += fmt::format("Content-Length: {}\r\n", *size);
  }
  return head + (keep_alive ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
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
  ~Connection() override {
    if (live_) live_->on_change = nullptr;
  }

  bool WindDown() override {
    winding_down_ = true;
    if (live_ && live_->is_endless) return false;
    char byte = 0;
    return !idle_ || ::recv(socket_.fd(), &byte, 1, MSG_PEEK) > 0;
  }

  void Interrupt() override {
    if (!handling_) return;
    Answer(route_->refuse({.message = "the server is shutting down",
                           .kind = ErrorKind::kUnavailable,
                           .is_after_effects = true}));
  }

 private:
  void Close() { std::exchange(on_closed_, nullptr)(); }
  void CloseAfter(Seconds delay) {
    deadline_.Start(delay, [this] { Close(); });
  }

  void NextRequest(Seconds patience) {
    parser_ = std::make_unique<RequestParser>();
    route_ = nullptr;
    idle_ = input_.empty();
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
    input_.append(buffer.data(), size);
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
    if (route_ == nullptr) {
      head_only_ = false;
      request_id_.clear();
      if (const Result<> read = parser_->Consume(input_); !read) return Refuse(read.error());
      if (parser_->has_head() && !Admit()) return;
    }
    if (route_ != nullptr) {
      if (const Result<> read = ReadBody(); !read) return Refuse(read.error());
    }
    if (parser_->done()) return Handle();
    if (BodySink* sink = parser_->request().sink.get(); sink != nullptr && sink->is_full()) {
      deadline_.Cancel();
      sink->on_room = [this] { deadline_.Start({}, [this] { Parse(); }); };
      return;
    }
    // The head has one deadline in all; the body must only keep coming.
    if (was_idle || route_ != nullptr || !deadline_.pending()) CloseAfter(kSilenceWithinRequest);
    socket_.WhenReadable([this] { Read(); });
  }

  Result<> CheckSize(std::uint64_t size) {
    const MiB most = route_->max_body.size == MiB() ? max_body_ : route_->max_body.size;
    if (size <= most.bytes() || parser_->request().sink) return {};
    return Fail(
        fmt::format("the request is larger than {} MiB ({})", most.count, route_->max_body.setting),
        ErrorKind::kTooLarge);
  }

  Result<> ReadBody() {
    TRY(parser_->Consume(input_));
    HttpRequest& request = parser_->request();
    if (request.sink) return request.sink->Write(std::exchange(request.body, {}));
    return CheckSize(request.body.size());
  }

  // Looks at the head. Returns false if it has answered already.
  bool Admit() {
    HttpRequest& request = parser_->request();
    head_only_ = request.method == "HEAD";
    request_id_ = request.Header("x-request-id");
    auto route = router_.Resolve(request);
    if (!route) {
      Refuse(std::move(route).error());
      return false;
    }
    route_ = *route;
    const std::uint64_t size = parser_->content_length().value_or(0);
    const bool is_stray = !(*route)->authorize && !parser_->done();
    if (const Result<> fits = is_stray ? Invalid("this route takes no body") : CheckSize(size);
        !fits) {
      Refuse(fits.error());
      return false;
    }
    if (!request.sink) request.body.reserve(size);
    if (!parser_->done() && AsciiLower(request.Header("expect")) == "100-continue") {
      constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
      ::send(socket_.fd(), kGoOn.data(), kGoOn.size(), MSG_NOSIGNAL);
    }
    return true;
  }

  void Refuse(const Error& error) {
    Refuse(route_ != nullptr ? route_->refuse(error) : ErrorResponse(error));
  }
  void Refuse(HttpResponse response) {
    keep_alive_ = parser_->done() && parser_->keep_alive();
    parser_->request() = {};
    Answer(std::move(response));
  }

  void Handle() {
    deadline_.Cancel();
    keep_alive_ = parser_->keep_alive();
    handling_ = true;
    Handled work =
        route_->handle(std::move(parser_->request()), [this](Result<HttpResponse> reply) {
          Answer(reply ? *std::move(reply) : route_->refuse(reply.error()));
        });
    if (!work) return Answer(route_->refuse(work.error()));
    if (!handling_ && !live_) return;
    work_ = *std::move(work);
    WatchForHangUp();
  }

  void WatchForHangUp() {
    socket_.WhenReadable([this] {
      if (!Receive()) return Close();
      if (is_upgraded_) return PassInput();
      // A client may send its next requests early, but not without end.
      if (input_.size() < kReadBytes) WatchForHangUp();
    });
  }

  void PassInput() {
    if (!live_ || !live_->takes_input || live_->unsent.size() >= kMostUnsent) return;
    if (!input_.empty()) live_->on_input(std::exchange(input_, {}));
    if (live_->takes_input) WatchForHangUp();
  }

  void Answer(HttpResponse response) {
    handling_ = false;
    is_upgraded_ = response.status == kSwitchingProtocols;
    const bool is_sized = !response.live || response.live->size;
    chunked_ = !is_sized && !is_upgraded_ && parser_->takes_chunks();
    keep_alive_ = keep_alive_ && !winding_down_ && (chunked_ || is_sized);
    if (!request_id_.empty() && FindHeader(response.headers, "x-request-id").empty())
      response.headers.emplace_back("X-Request-ID", request_id_);
    output_ = Head(response, keep_alive_, chunked_);
    written_ = 0;
    if (!head_only_) {
      output_ += response.body;
      file_ = std::move(response.file);
      live_ = std::move(response.live);
    }
    // Stopping the work can wait until the answer is on its way.
    const std::unique_ptr<Operation> finished = live_ ? nullptr : std::move(work_);
    if (!live_) socket_.Cancel();
    Write();
  }

  void TakeLiveText() {
    if (written_ == output_.size()) {
      output_.clear();
      written_ = 0;
    } else if (written_ > 0 && !live_->ended) {
      return;  // The writer is held back until the client has caught up.
    }
    std::string text = std::exchange(live_->unsent, {});
    if (chunked_ && !text.empty()) text = fmt::format("{:x}\r\n{}\r\n", text.size(), text);
    output_ = output_.empty() ? std::move(text) : output_ + text;
    // From the loop, since the writer may be in the middle of something.
    live_->on_change = [this] { socket_.WhenWritable([this] { Write(); }); };
    if (!live_->ended) {
      if (live_->on_room) live_->on_room();
      if (is_upgraded_) PassInput();
      return;
    }
    if (live_->is_broken) keep_alive_ = chunked_ = false;
    if (chunked_) output_ += "0\r\n\r\n";
    std::exchange(live_, nullptr)->on_change = nullptr;
    work_.reset();
    socket_.Cancel();
  }

  // False if the connection is of no more use.
  bool SendSome() {
    if (written_ < output_.size()) {
      const ssize_t size =
          ::send(socket_.fd(), &output_[written_], output_.size() - written_, MSG_NOSIGNAL);
      written_ += std::max<ssize_t>(size, 0);
      return size >= 0 || errno == EAGAIN;
    }
    if (file_.size == 0) return true;
    auto offset = static_cast<off_t>(file_.offset);
    const ssize_t size = ::sendfile(socket_.fd(), file_.file.get(), &offset,
                                    std::min(file_.size, kFileBytesPerTurn));
    file_.offset = offset;
    file_.size -= std::max<ssize_t>(size, 0);
    return size > 0 || (size < 0 && errno == EAGAIN);
  }

  void Write() {
    if (live_) TakeLiveText();
    if (!SendSome()) return CloseAfter({});
    if (written_ < output_.size() || file_.size > 0) {
      CloseAfter(kSilenceWithinRequest);
      socket_.WhenWritable([this] { Write(); });
      return;
    }
    std::string().swap(output_);
    written_ = 0;
    file_ = {};
    if (live_) return AwaitLiveText();
    if (keep_alive_ && !winding_down_) return NextRequest(kSilence);
    ::shutdown(socket_.fd(), SHUT_WR);
    CloseAfter(parser_->done() && input_.empty() ? Seconds() : kLinger);
    Linger();
  }

  void AwaitLiveText() {
    deadline_.Cancel();
    if (!live_->unsent.empty() || live_->ended) return socket_.WhenWritable([this] { Write(); });
    if (live_->heartbeat.empty()) return;
    deadline_.Start(kHeartbeat, [this] { live_->Append(live_->heartbeat); });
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
  std::string input_;
  std::unique_ptr<RequestParser> parser_;
  const Route* route_ = nullptr;
  std::unique_ptr<Operation> work_;
  std::string request_id_;
  std::string output_;
  std::size_t written_ = 0;
  FileBody file_;
  std::shared_ptr<LiveBody> live_;
  bool idle_ = true;
  bool handling_ = false;
  bool keep_alive_ = false;
  bool head_only_ = false;
  bool chunked_ = false;
  bool is_upgraded_ = false;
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
