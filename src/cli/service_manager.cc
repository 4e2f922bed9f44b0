#include "cli/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/log.h"
#include "base/process.h"

namespace sandlot {

void AnnounceReadiness() {
  constexpr std::string_view kReady = "READY=1";
  std::string path = Environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty()) return;
  if (path.front() == '@') path.front() = '\0';  // An abstract address.
  const std::size_t size =
      offsetof(sockaddr_un, sun_path) + path.copy(address.sun_path, sizeof address.sun_path);
  const UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (::sendto(socket.get(), kReady.data(), kReady.size(), 0,
               reinterpret_cast<const sockaddr*>(&address), size) >= 0)
    return;
  const std::string cause = SystemError("write to NOTIFY_SOCKET").error().message;
  Log(LogLevel::kWarning, "systemd_not_told").With("cause", cause);
}

}  // namespace sandlot
