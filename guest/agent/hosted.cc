#include "agent/hosted.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "agent/contained.h"
#include "agent/process_tree.h"
#include "agent/websocket_link.h"
#include "base/files.h"
#include "base/message_socket.h"
#include "base/tcp.h"
#include "channel/agent.h"
#include "channel/container.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kMostCallers = 64;
constexpr std::size_t kLongestHead = 16 << 10;

struct Caller {
  UniqueFd socket;
  std::string head;
};

Result<std::string> MakeSecret() {
  std::array<std::uint64_t, 4> bits{};
  if (::getentropy(bits.data(), sizeof bits) != 0) return SystemError("make a secret");
  std::string secret;
  for (const std::uint64_t word : bits) secret += fmt::format("{:016x}", word);
  return secret;
}

// On every address, since the provider comes from outside.
Result<std::uint16_t> ListenAnywhere(const UniqueFd& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (!ListenAt(socket.get(), "0.0.0.0", 0) ||
      ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return SystemError("listen for the daemon");
  }
  return ntohs(address.sin_port);
}

// False once nothing more is to be read from it.
bool ReadHead(Caller& caller) {
  std::array<char, 4096> buffer;
  const ssize_t size = ::recv(caller.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  caller.head.append(buffer.data(), size);
  return caller.head.size() < kLongestHead && !caller.head.contains("\r\n\r\n");
}

// Anyone may be calling, so none is waited for, and the oldest makes room for the next.
Result<UniqueFd> AdmitDaemon(const UniqueFd& listener, const std::string& secret) {
  std::list<Caller> callers;
  for (const auto start = Clock::now(); Clock::now() - start < kLongestChannelSilence;) {
    std::vector waits{pollfd{.fd = listener.get(), .events = POLLIN}};
    for (const Caller& caller : callers)
      waits.push_back({.fd = caller.socket.get(), .events = POLLIN});
    ::poll(waits.data(), waits.size(), 1000);
    if (UniqueFd socket{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      callers.push_back({.socket = std::move(socket)});
    if (callers.size() > kMostCallers) callers.pop_front();
    for (auto caller = callers.begin(); caller != callers.end();) {
      if (ReadHead(*caller)) {
        ++caller;
      } else if (AnswerHandshake(caller->socket.get(), caller->head, secret)) {
        return std::move(caller->socket);
      } else {
        caller = callers.erase(caller);
      }
    }
  }
  return Fail("the daemon has not come");
}

// The provider's command is over once we have let go of its output.
Result<> LeaveCommand(std::string_view last_words) {
  const pid_t child = ::fork();
  if (child < 0) return SystemError("go into the background");
  if (child > 0) ::_exit(WriteAll(STDOUT_FILENO, last_words, "") ? 0 : 1);
  ::setsid();
  const UniqueFd null = TRY(Open("/dev/null", O_RDWR));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), fd);
  return {};
}

}  // namespace

Result<> AwaitDaemon() {
  ::umask(022);
  IgnoreSignals();
  // While a failure can still be told.
  TRY(ApplyFilterFile(kWorkspaceFilterPath));
  std::ignore = WriteFile("/proc/self/oom_score_adj", "0");
  std::error_code none;
  std::filesystem::remove_all(kAgentFilesPath, none);  // It need not be in memory here.
  const std::string secret = TRY(MakeSecret());
  UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const std::uint16_t port = TRY(ListenAnywhere(listener));
  TRY(LeaveCommand(fmt::format("{} {}\n", port, secret)));

  const UniqueFd daemon = TRY(AdmitDaemon(listener, secret));
  listener = {};
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  SocketPair channel = MakeSockets(SOCK_STREAM);
  const pid_t server = channel.ours ? ::fork() : -1;
  if (server < 0) return SystemError("start the agent");
  if (server == 0) {
    ::setsid();  // Descendants are killed by the group.
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(channel.theirs.get(), fd);
    return {};
  }
  channel.theirs = {};
  CarryChannel(daemon.get(), channel.ours.get());
  KillDescendants(::getpid());
  ::_exit(0);
}

}  // namespace sandlot::agent
