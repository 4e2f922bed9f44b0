#include "jail/identity.h"

#include <fmt/core.h>
#include <grp.h>
#include <linux/securebits.h>
#include <pwd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/message_socket.h"
#include "base/process.h"
#include "base/text.h"
#include "jail/report.h"
#include "jail/syscall_policy.h"

namespace sandlot {
namespace {

bool IsRoot() { return ::geteuid() == 0; }

Result<> Become(std::uint32_t id) {
  // Groups go first: changing the user loses the right to drop them.
  if (::setgroups(0, nullptr) != 0) return SystemError("drop supplementary groups");
  if (::setresgid(id, id, id) != 0 || ::setresuid(id, id, id) != 0) {
    return SystemError("become user", std::to_string(id));
  }
  return {};
}

Result<std::string> FirstSubordinateId(const std::string& table_path) {
  const passwd* user = ::getpwuid(::geteuid());
  const std::string uid = std::to_string(::geteuid());
  const std::string name = user != nullptr ? user->pw_name : uid;
  const std::string table = ReadFile(table_path).value_or("");
  for (const std::string_view line : Split(table, '\n')) {
    const auto fields = Split(Trim(line), ':');
    if (fields.size() == 3 && (fields[0] == name || fields[0] == uid) &&
        ParseNumber<std::uint32_t>(fields[2]) >= kGuestIdCount) {
      return std::string(fields[1]);
    }
  }
  return Fail(fmt::format("{} gives {} no range of {} ids", table_path, name, kGuestIdCount));
}

Result<> MapIds(pid_t pid, std::uint32_t first_host_id, bool owns_root) {
  for (const std::string kind : {"uid", "gid"}) {
    if (IsRoot()) {
      TRY(WriteFile(fmt::format("/proc/{}/{}_map", pid, kind),
                    fmt::format("0 {} {}", first_host_id, kGuestIdCount)));
      continue;
    }
    const std::string first = TRY(FirstSubordinateId("/etc/sub" + kind));
    const std::uint32_t own = owns_root ? 1 : 0;
    std::vector<std::string> map{"new" + kind + "map", std::to_string(pid), std::to_string(own),
                                 first, std::to_string(kGuestIdCount - own)};
    const std::string self = std::to_string(kind == "uid" ? ::geteuid() : ::getegid());
    if (owns_root) map.insert(map.end(), {"0", self, "1"});
    TRY(RunProgram(map));
  }
  return {};
}

Result<Descriptors> UnshareAs(std::uint32_t owner) {
  if (IsRoot()) {
    // Keeping root's capabilities meanwhile, for hosts that allow user namespaces only to root.
    if (::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0) {
      return SystemError("keep capabilities");
    }
    TRY(Become(owner));
  }
  if (::unshare(CLONE_NEWUSER) != 0) return SystemError("make a user namespace");
  return OneDescriptor(TRY(Open("/proc/self/ns/user", O_RDONLY)));
}

Result<UniqueFd> MakeNamespace(std::uint32_t first_host_id, bool owns_root) {
  SocketPair sockets = MakeMessageSockets();
  const pid_t pid = sockets.ours ? ::fork() : -1;
  if (pid < 0) return SystemError("fork");
  if (pid == 0) {
    sockets.ours = {};
    SendReport(sockets.theirs.get(),
               UnshareAs(owns_root ? first_host_id : DaemonUser(first_host_id)));
    // The maps are written through our entry in /proc, so stay until the parent hangs up.
    std::ignore = ReceiveReport(sockets.theirs.get(), "the parent");
    ::_exit(0);
  }
  sockets.theirs = {};
  Result<Descriptors> made = ReceiveReport(sockets.ours.get(), "the user namespace's maker");
  const Result<> mapped = made ? MapIds(pid, first_host_id, owns_root) : Fail(made.error().message);
  sockets.ours = {};
  ::waitpid(pid, nullptr, 0);
  TRY(mapped);
  return std::move(made->front());
}

}  // namespace

Result<UniqueFd> MakeUserNamespace(std::uint32_t first_host_id) {
  return MakeNamespace(first_host_id, /*owns_root=*/false);
}

Result<UniqueFd> MakeWorkspaceUserNamespace(std::uint32_t first_host_id) {
  return MakeNamespace(first_host_id, /*owns_root=*/true);
}

Result<> EnterUserNamespace(int user_namespace) {
  if (::setns(user_namespace, CLONE_NEWUSER) != 0) return SystemError("enter the user namespace");
  return Become(0);
}

Result<> ReachAllFiles() {
  if (IsRoot()) return {};
  const pid_t parent = ::getppid();
  int signal = 0;
  ::prctl(PR_GET_PDEATHSIG, &signal);
  TRY(EnterUserNamespace(TRY(MakeWorkspaceUserNamespace(0)).get()));
  ::prctl(PR_SET_PDEATHSIG, signal);  // New credentials have cleared it.
  if (::getppid() != parent) return Fail("its parent has ended");
  return {};
}

uid_t DaemonUser(std::uint32_t first_host_id) {
  return IsRoot() ? first_host_id + kGuestIdCount : ::geteuid();
}

Result<> DropDaemonPrivileges(std::uint32_t first_host_id) {
  const SyscallFilter filter = TRY(CompileDaemonFilter());
  if (IsRoot()) TRY(Become(DaemonUser(first_host_id)));
  return ApplyFilter(filter);
}

}  // namespace sandlot
