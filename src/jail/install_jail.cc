#include "jail/install_jail.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "base/files.h"
#include "jail/identity.h"
#include "jail/mounts.h"

namespace sandlot {

Result<Child> StartInstallJail(const Jail& jail, const Descriptors& cgroups,
                               const std::string& directory, std::vector<int> keep,
                               const std::function<Result<>()>& body) {
  std::vector<int> for_set_up = keep;
  for_set_up.push_back(jail.user_namespace.get());
  for (const UniqueFd& cgroup : cgroups) for_set_up.push_back(cgroup.get());
  const auto set_up = [&]() -> Result<> {
    for (const UniqueFd& cgroup : cgroups) TRY(WriteFile("cgroup.procs", "0", cgroup.get()));
    if (::chdir(directory.c_str()) != 0) return SystemError("enter", directory);
    TRY(EnterUserNamespace(jail.user_namespace.get()));
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Changing user cleared it.
    if (::unshare(kJailNamespaces) != 0) return SystemError("make the namespaces of a jail");
    ::umask(022);
    TRY(RaiseLoopback());
    return TRY(Child::Fork(body, keep)).Wait();
  };
  return Child::Fork(set_up, for_set_up);
}

Result<> ConfineInstaller(const Jail& jail, const std::string& root) {
  if (::setsid() < 0) return SystemError("leave the terminal");
  if (::chdir(root.c_str()) != 0) return SystemError("enter", root);
  TRY(EnterWritableRoot());
  // So that the installer cannot reach this process' memory or descriptors through /proc.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return SystemError("hide from the installer");
  TRY(LimitResources());
  TRY(LimitCapabilities(kRootCapabilities));
  TRY(ApplyFilter(jail.server_filter));
  return ApplyFilter(jail.run_filter);
}

}  // namespace sandlot
