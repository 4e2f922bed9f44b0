#include "backend/native/socket_broker.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/message_socket.h"

namespace sandlot {
namespace {

// Ends the guest's call with `socket` for its result. Returns an errno.
int HandOver(int calls, const seccomp_notif& call, const UniqueFd& socket) {
  const std::uint64_t type = call.data.args[1];
  if ((type & SOCK_NONBLOCK) != 0) ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  seccomp_notif_addfd gift{.id = call.id,
                           .flags = SECCOMP_ADDFD_FLAG_SEND,
                           .srcfd = static_cast<std::uint32_t>(socket.get()),
                           .newfd_flags = (type & SOCK_CLOEXEC) != 0 ? O_CLOEXEC : 0U};
  return ::ioctl(calls, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0 ? errno : 0;
}

}  // namespace

SocketBroker::SocketBroker(EventLoop& loop, UniqueFd calls, JobListener* proxy)
    : calls_(loop, std::move(calls)), proxy_(proxy) {
  calls_.WhenReadable([this] { Answer(); });
}

void SocketBroker::Answer() {
  // Receiving would block if there were no call.
  pollfd state{.fd = calls_.fd(), .events = POLLIN};
  ::poll(&state, 1, 0);
  if ((state.revents & POLLHUP) != 0) return;
  calls_.WhenReadable([this] { Answer(); });
  seccomp_notif call{};
  if ((state.revents & POLLIN) == 0 || ::ioctl(calls_.fd(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
    return;

  int failure = ENETUNREACH;
  if (proxy_ != nullptr) {
    SocketPair ends = MakeSockets(SOCK_STREAM);
    // Libraries index a socket's address, so the kernel is asked to make one up for each end.
    const sockaddr any{.sa_family = AF_UNIX};
    for (const int end : {ends.ours.get(), ends.theirs.get()})
      std::ignore = ::bind(end, &any, sizeof any.sa_family);
    failure = ends.ours ? HandOver(calls_.fd(), call, ends.theirs) : ENFILE;
    if (failure == 0) return proxy_->OnProxyConnection(std::move(ends.ours));
  }
  seccomp_notif_resp refusal{.id = call.id, .error = -failure};
  ::ioctl(calls_.fd(), SECCOMP_IOCTL_NOTIF_SEND, &refusal);
}

}  // namespace sandlot
