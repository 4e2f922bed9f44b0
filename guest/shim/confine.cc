#include "shim/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <tuple>

#include "channel/job.h"
#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

void JoinCgroups(std::span<const UniqueFd> cgroups, bool v1) {
  for (const UniqueFd& cgroup : cgroups) {
    // Moving one thread spares v1 a host-wide lock, and we have only one.
    const UniqueFd file(
        ::openat(cgroup.get(), v1 ? "tasks" : "cgroup.procs", O_WRONLY | O_CLOEXEC));
    Require(file && ::write(file.get(), "0", 1) == 1, "join the run's cgroup");
  }
}

void MountPrivateFiles(const SpawnRequest& request, uid_t uid) {
  // Taken before they are all covered.
  UniqueFd code_folder;
  if (const std::string_view name = request.code_folder.view(); !name.empty()) {
    const std::string path = std::string(kCodeFoldersDirectory) + "/" + std::string(name);
    code_folder = UniqueFd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    Require(static_cast<bool>(code_folder), "find the code folder");
  }
  Require(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0,
          "mount /proc");
  std::array<char, 96> options{};
  std::ignore =
      std::snprintf(options.data(), options.size(), "mode=755,size=%" PRIu64 ",nr_inodes=%" PRIu64,
                    request.disk_bytes, request.disk_bytes / kDiskBytesPerInode);
  ::setfsuid(uid);  // What is made below belongs to the run.
  Require(::mount("tmpfs", "/sandbox", "tmpfs", MS_NOSUID | MS_NODEV, options.data()) == 0,
          "mount /sandbox");
  Require(::chdir("/sandbox") == 0, "enter /sandbox");
  for (const char* name : kOwnFolders)
    Require(::mkdir(name, 0755) == 0, "make a directory in /sandbox");
  Require(::mount("/sandbox/tmp", "/tmp", nullptr, MS_BIND, nullptr) == 0, "mount /tmp");
  Require(::chdir(kWorkDirectory) == 0, "enter the working directory");
  if (!code_folder) return;
  // Read-only, as the mount that it comes from is.
  const std::string source = "/proc/self/fd/" + std::to_string(code_folder.get());
  Require(::mkdir(kCodeFolder, 0755) == 0 &&
              ::mount(source.c_str(), kCodeFolder, nullptr, MS_BIND, nullptr) == 0,
          "mount the code folder");
}

bool LoopbackIsUnused() {
  std::array<char, 4096> table;
  const UniqueFd file(::open("/proc/self/net/dev", O_RDONLY | O_CLOEXEC));
  const ssize_t size = ::read(file.get(), table.data(), table.size() - 1);
  Require(size > 0, "read the loopback's counters");
  table[size] = '\0';
  const char* row = std::strstr(table.data(), " lo:");
  return row != nullptr && std::strtoull(row + std::strlen(" lo:"), nullptr, 10) == 0;
}

// A new namespace costs as much as all the rest, but one that has carried traffic remembers it.
UniqueFd EnterNetwork(int old_network) {
  if (old_network >= 0) {
    Require(::setns(old_network, CLONE_NEWNET) == 0, "enter the network namespace");
    if (LoopbackIsUnused()) return {};
  }
  Require(::unshare(CLONE_NEWNET) == 0, "make a network namespace");
  ifreq loopback{};
  std::ranges::copy("lo", static_cast<char*>(loopback.ifr_name));
  loopback.ifr_flags = IFF_UP;
  const UniqueFd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  Require(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0, "raise the loopback interface");
  UniqueFd network(::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
  Require(static_cast<bool>(network), "open the network namespace");
  return network;
}

}  // namespace

void DropPrivileges(uid_t uid) {
  Require(::setresuid(uid, uid, uid) == 0, "change user");
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> none{};
  Require(::syscall(SYS_capset, &header, none.data()) == 0, "drop capabilities");
  // Changing user hid /proc/self from its own process.
  Require(::prctl(PR_SET_DUMPABLE, 1) == 0, "take ownership of /proc/self");
}

RunFilter::RunFilter() {
  const UniqueFd file(::open(kRunFilterPath, O_RDONLY | O_CLOEXEC));
  const ssize_t size = ::read(file.get(), instructions_.data(), sizeof instructions_);
  Require(size > 0 && std::cmp_less(size, sizeof instructions_), "read the seccomp filter");
  count_ = size / sizeof(sock_filter);
}

int RunFilter::Apply(unsigned flags) const {
  const sock_fprog program{.len = count_, .filter = const_cast<sock_filter*>(instructions_.data())};
  // Only the basic allowlist has the call that takes flags.
  const long result = flags == 0 ? ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)
                                 : ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  Require(result >= 0, "apply the seccomp filter");
  return static_cast<int>(result);
}

UniqueFd Confine(const SpawnRequest& request, std::span<const UniqueFd> cgroups, int old_network,
                 const RunFilter& filter) {
  // First, so that the kernel's memory for all that follows is charged to the run.
  JoinCgroups(cgroups, request.cgroup_v1);
  // A process group reaches across pid namespaces.
  Require(::setpgid(0, 0) == 0, "start a process group");
  Require(::unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWCGROUP) == 0, "make namespaces");
  UniqueFd new_network = EnterNetwork(old_network);
  Require(::setresgid(kFirstGuestId, kFirstGuestId, kFirstGuestId) == 0, "change group");
  const uid_t uid = kFirstGuestId + request.slot;
  MountPrivateFiles(request, uid);
  DropPrivileges(uid);
  filter.Apply();
  return new_network;
}

}  // namespace sandlot::shim
