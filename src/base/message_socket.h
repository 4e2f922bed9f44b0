// Fixed-size messages, with descriptors attached, between our own processes. Nothing here
// allocates, since the fork server uses it once per sandbox.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/unique_fd.h"

namespace sandlot {

inline constexpr std::size_t kMaxAttachedFds = 8;

struct AttachedFds {
  std::array<UniqueFd, kMaxAttachedFds> fds;
  std::size_t count = 0;
};

struct SocketPair {
  UniqueFd ours;
  UniqueFd theirs;
};

// Both ends are empty on failure, and errno says why.
inline SocketPair MakeSockets(int type) {
  std::array fds{-1, -1};
  ::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds.data());
  return {.ours = UniqueFd(fds[0]), .theirs = UniqueFd(fds[1])};
}
inline SocketPair MakeMessageSockets() { return MakeSockets(SOCK_SEQPACKET); }

// A short text that can be a member of a message.
template <std::size_t kSize>
struct FixedText {
  std::array<char, kSize> bytes{};

  void Assign(std::string_view text) { bytes[text.copy(bytes.data(), kSize - 1)] = '\0'; }
  std::string_view view() const { return {bytes.data(), ::strnlen(bytes.data(), kSize)}; }
};

template <class Message>
  requires std::is_trivially_copyable_v<Message>
bool SendMessage(int socket, Message message, std::span<const int> fds = {}, int flags = 0) {
  if (fds.size() > kMaxAttachedFds) {
    errno = EINVAL;
    return false;
  }
  iovec data{.iov_base = &message, .iov_len = sizeof message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int) * kMaxAttachedFds)> control{};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  if (!fds.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &header, flags | MSG_NOSIGNAL)) == sizeof message;
}

// False when the peer has gone (errno is EPIPE), and for a message that did not arrive whole.
template <class Message>
  requires std::is_trivially_copyable_v<Message>
bool ReceiveMessage(int socket, Message& message, AttachedFds& attached, int flags = 0) {
  iovec data{.iov_base = &message, .iov_len = sizeof message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int) * kMaxAttachedFds)> control{};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC));
  if (size < 0) return false;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights && rights->cmsg_type == SCM_RIGHTS) {
    attached.count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (std::size_t i = 0; i < attached.count; ++i) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + (i * sizeof fd), sizeof fd);
      attached.fds[i] = UniqueFd(fd);
    }
  }
  if (size == sizeof message && (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0) return true;
  errno = size == 0 ? EPIPE : EBADMSG;
  return false;
}

}  // namespace sandlot
