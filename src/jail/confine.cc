#include "jail/confine.h"

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "base/unique_fd.h"

namespace sandlot {

Result<> LimitCapabilities(std::uint32_t kept) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  const std::uint32_t until_exec = kept | CAP_TO_MASK(CAP_SETPCAP);
  std::array<__user_cap_data_struct, 2> sets{
      {{.effective = until_exec, .permitted = until_exec, .inheritable = kept}, {}}};
  if (::syscall(SYS_capset, &header, sets.data()) != 0) return SystemError("limit capabilities");
  // With an empty bounding set, root keeps only the inheritable ones across exec.
  for (int capability = 0; ::prctl(PR_CAPBSET_READ, capability) >= 0; ++capability) {
    if (::prctl(PR_CAPBSET_DROP, capability) != 0) return SystemError("empty the bounding set");
  }
  return {};
}

Result<> LimitResources(std::uint64_t open_files) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max = std::min<rlim_t>(files.rlim_max, open_files);
  // A limit of 1, unlike 0, also stops a dump from being piped to a program on the host.
  rlimit core{};
  ::getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = core.rlim_max = std::min<rlim_t>(core.rlim_max, 1);
  if (::setrlimit(RLIMIT_NOFILE, &files) != 0 || ::setrlimit(RLIMIT_CORE, &core) != 0) {
    return SystemError("set resource limits");
  }
  return {};
}

Result<> NameHost() {
  constexpr std::string_view kHostName = "sandbox";
  if (::sethostname(kHostName.data(), kHostName.size()) != 0) return SystemError("name the host");
  return {};
}

Result<> RaiseLoopback() {
  ifreq loopback{};
  std::ranges::copy("lo", static_cast<char*>(loopback.ifr_name));
  loopback.ifr_flags = IFF_UP;
  const UniqueFd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) != 0) return SystemError("raise the loopback");
  return {};
}

}  // namespace sandlot
