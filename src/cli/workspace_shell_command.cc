#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "cli/daemon_client.h"
#include "http/websocket.h"

namespace sandlot {
namespace {

constexpr int kSignalled = 128;

// Keys, Ctrl-C among them, go to the workspace as they are.
class RawTerminal {
 public:
  RawTerminal() : is_terminal_(::tcgetattr(STDIN_FILENO, &saved_) == 0) {
    termios raw = saved_;
    ::cfmakeraw(&raw);
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_);
  }

 private:
  termios saved_{};
  bool is_terminal_;
};

winsize WindowSize() {
  winsize size{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return size.ws_row > 0 && size.ws_col > 0 ? size : winsize{.ws_row = 24, .ws_col = 80};
}

UniqueFd CatchSignals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGWINCH, SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC));
}

Result<int> Converse(HttpClient& http, std::string received) {
  using Kind = WebSocket::Kind;
  std::optional<Result<int>> outcome;
  std::string unsent;
  const auto on_message = [&](Kind kind, std::string_view message) {
    if (kind == Kind::kBinary) {
      if (const Result<> shown = WriteAll(STDOUT_FILENO, message, "the output"); !shown)
        outcome = std::unexpected(shown.error());
      return;
    }
    const Json last = Json::Parse(std::string(message), 4).value_or(Json());
    const std::optional<int> status = ParseNumber<int>(last["exit_code"].text());
    outcome = status ? Result<int>(*status) : RefusalIn(std::string(message));
  };
  WebSocket peer(
      WebSocket::Role::kClient,
      {.write = [&](std::string_view bytes) { unsent += bytes; }, .on_message = on_message});
  const RawTerminal raw;
  const UniqueFd signals = CatchSignals();
  std::array<pollfd, 3> waits{
      {{http.socket(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  auto& [server, keys, signal] = waits;
  for (peer.Receive(received); !outcome; peer.Receive(received)) {
    // TLS may hold more than the socket shows, so wait only after an empty read.
    server.events = unsent.empty() ? POLLIN : POLLIN | POLLOUT;
    keys.events = unsent.empty() ? POLLIN : 0;
    ::poll(waits.data(), waits.size(), received.empty() ? -1 : 0);
    if ((server.revents & POLLOUT) != 0) TRY(http.Send(std::exchange(unsent, {})));
    if (keys.revents != 0 && unsent.empty()) {
      std::array<char, 4096> typed;
      const ssize_t size = ::read(STDIN_FILENO, typed.data(), typed.size());
      peer.Send(Kind::kBinary, size > 0 ? std::string_view(typed.data(), size) : "exit\n");
      if (size <= 0) keys.fd = -1;
    }
    if (signalfd_siginfo caught{};
        signal.revents != 0 && ::read(signal.fd, &caught, sizeof caught) > 0) {
      if (caught.ssi_signo != SIGWINCH) return kSignalled + static_cast<int>(caught.ssi_signo);
      const winsize size = WindowSize();
      peer.Send(Kind::kText, fmt::format(R"({{"type":"resize","columns":{},"rows":{}}})",
                                         size.ws_col, size.ws_row));
    }
    received = TRY(http.Receive());
  }
  return *outcome;
}

}  // namespace

Result<int> WorkspaceShellCommand(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const Output& /*output*/) {
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  const std::string route =
      TRY(client.RouteOf(options.workspace, DaemonClient::IfMissing::kCreate));
  const winsize size = WindowSize();
  const std::string target = fmt::format("{}/terminal?chat={}&columns={}&rows={}", route,
                                         PercentEncode(options.chat), size.ws_col, size.ws_row);
  return Converse(client.http(), TRY(client.OpenWebSocket(target)));
}

}  // namespace sandlot
