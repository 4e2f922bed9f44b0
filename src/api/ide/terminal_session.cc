#include "api/ide/terminal_session.h"

#include <algorithm>

namespace sandlot::ide {
namespace {

// The mark, then columns, rows and two sizes in pixels.
constexpr char kResizeMark = '\xFE';
constexpr std::size_t kResizeBytes = 13;

std::uint32_t DimensionIn(std::string_view big_endian) {
  constexpr std::uint32_t kLargest = 10'000;
  std::uint32_t number = 0;
  for (const unsigned char byte : big_endian) number = (number << 8U) | byte;
  return std::clamp(number, 1U, kLargest);
}

// Destroying its stream hangs up on the shell.
class TerminalSession final : public Session {
 public:
  TerminalSession(std::unique_ptr<Stream> stream, BrowserSocket& socket)
      : stream_(std::move(stream)), socket_(socket) {
    stream_->Listen({.on_note = [this](const Json&) { OnOpen(); },
                     .on_result =
                         [this](const Result<Json>& result) {
                           socket_.Fail(result ? Error{"the agent opened no terminal",
                                                       ErrorKind::kWorkspaceFailed}
                                               : result.error());
                         }});
  }

  void OnMessage(Message message) override {
    const std::string_view bytes = message.bytes;
    if (message.kind == WebSocket::Kind::kBinary && bytes.size() == kResizeBytes &&
        bytes.front() == kResizeMark) {
      JsonWriter size;
      size.BeginObject().Member("columns", DimensionIn(bytes.substr(1, 4)));
      stream_->Note(size.Member("rows", DimensionIn(bytes.substr(5, 4))).EndObject().TakeJson());
    } else {
      stream_->Send(Part::kData, bytes);
    }
    socket_.TakeInput(stream_->has_room());
  }

  void OnRoom() override { stream_->Resume(); }
  void OnGoodbye() override { socket_.Close(); }

 private:
  void OnOpen() {
    stream_->Listen({.on_part =
                         [this](Part, std::string_view bytes) {
                           socket_.Send(WebSocket::Kind::kBinary, bytes);
                           if (socket_.is_full()) stream_->Pause();
                         },
                     .on_result =
                         [this](const Result<Json>& result) {
                           result ? socket_.Close() : socket_.Fail(result.error());
                         },
                     .on_room = [this] { socket_.TakeInput(true); }});
    socket_.Accept();
  }

  std::unique_ptr<Stream> stream_;
  BrowserSocket& socket_;
};

}  // namespace

Result<std::unique_ptr<Session>> BeginTerminalSession(const Sandbox& sandbox,
                                                      BrowserSocket& socket) {
  return std::make_unique<TerminalSession>(
      TRY(sandbox.Call("terminal",
                       JsonWriter().BeginObject().Member("directory", sandbox.directory()))),
      socket);
}

}  // namespace sandlot::ide
