#include "jail/workspace_jail.h"

#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/files.h"
#include "base/message_socket.h"
#include "base/process.h"
#include "channel/agent.h"
#include "jail/confine.h"
#include "jail/identity.h"
#include "jail/mounts.h"

namespace sandlot {
namespace {

// Mounts `source` on `target` so that the files of the host's root belong to the namespace's root.
Result<> MountShifted(const std::string& source, const char* target, int user_namespace,
                      std::uint64_t flags) {
  const UniqueFd tree(::open_tree(AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr shift{.attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | flags,
                   .userns_fd = static_cast<std::uint64_t>(user_namespace)};
  if (!tree || ::mount_setattr(tree.get(), "", AT_EMPTY_PATH, &shift, sizeof shift) != 0 ||
      ::move_mount(tree.get(), "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) != 0) {
    return SystemError("make an id-mapped mount of", source);
  }
  return {};
}

// Root's files become the namespace's; an ordinary user's are that already.
Result<> MountForGuest(const std::string& source, const char* target, int user_namespace,
                       std::uint64_t flags, bool is_root) {
  if (is_root) return MountShifted(source, target, user_namespace, flags);
  if (::mount(source.c_str(), target, nullptr, MS_BIND, nullptr) == 0) return {};
  return SystemError("mount", source);
}

std::string StagedName(const JailMount& mount, std::size_t index) {
  return mount.disk || mount.host ? "mount" + std::to_string(index) : "disk";
}

Result<> StageMounts(const WorkspaceJail& jail, int user_namespace, bool is_root) {
  for (std::size_t i = 0; i < jail.mounts.size(); ++i) {
    const JailMount& mount = jail.mounts[i];
    const std::string name = StagedName(mount, i);
    TRY(CreateDirectories(name));
    if (mount.host) {
      TRY(MountForGuest(mount.host->top, name.c_str(), user_namespace,
                        mount.host->is_read_only ? MOUNT_ATTR_RDONLY : 0, is_root));
    } else if (mount.disk) {
      if (!Exists(mount.disk->folder()))
        return Fail("a volume is missing: " + mount.disk->folder(), ErrorKind::kWorkspaceFailed);
      TRY(mount.disk->MountAt(name, mount.disk_size, WorkspaceDisk::Use::kShared));
      if (is_root) TRY(MountShifted(name, name.c_str(), user_namespace, 0));
    }
  }
  return {};
}

// Leaves the caller root of the user namespace, in a directory with the mounts `image` and `disk`,
// and those of StagedName.
Result<> Stage(const WorkspaceJail& jail) {
  if (!Exists(jail.disk.folder()))
    return Fail("its disk is missing: " + jail.disk.folder(), ErrorKind::kWorkspaceFailed);
  const bool is_root = ::geteuid() == 0;
  const UniqueFd user_namespace = TRY(MakeWorkspaceUserNamespace(jail.first_host_id));
  if (!is_root) TRY(EnterUserNamespace(user_namespace.get()));
  const std::string stage = jail.disk.folder() + "/stage";
  if (::unshare(CLONE_NEWNS) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return SystemError("make a mount namespace");
  }
  if (::mount("tmpfs", stage.c_str(), "tmpfs", 0, "mode=777,size=4k") != 0 ||
      ::chdir(stage.c_str()) != 0) {
    return SystemError("mount", stage);
  }
  for (const char* name : {"image", "disk"}) TRY(CreateDirectories(name));
  TRY(jail.disk.MountAt("disk", jail.disk_size, WorkspaceDisk::Use::kAlone));
  TRY(StageMounts(jail, user_namespace.get(), is_root));
  if (is_root) TRY(MountShifted(stage + "/disk", "disk", user_namespace.get(), 0));
  if (!jail.image.empty())
    TRY(MountForGuest(jail.image, "image", user_namespace.get(), MOUNT_ATTR_RDONLY, is_root));
  return is_root ? EnterUserNamespace(user_namespace.get()) : Result<>();
}

Result<> EnterRootWithMounts(const WorkspaceJail& jail) {
  Descriptors detached;
  for (std::size_t i = 0; i < jail.mounts.size(); ++i) {
    const JailMount& mount = jail.mounts[i];
    detached.push_back(TRY(CloneBeneath(StagedName(mount, i), mount.below, mount.is_read_only)));
  }
  TRY(EnterWorkspaceRoot(jail.limits.memory, !jail.image.empty()));
  for (std::size_t i = 0; i < jail.mounts.size(); ++i)
    TRY(AttachMount(detached[i], jail.mounts[i].path));
  return {};
}

// Runs as PID 1. Returns the socket for the proxy.
Result<Descriptors> Confine(const WorkspaceJail& jail) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return SystemError("tie a jail to the launcher");
  if (::setsid() < 0) return SystemError("leave the terminal");
  TRY(NameHost());
  TRY(RaiseLoopback());
  TRY(EnterRootWithMounts(jail));
  TRY(LimitResources(kWorkspaceOpenFiles));
  // Commands lack this last one, which closes the agent's /proc entries to them even in an exec.
  TRY(LimitCapabilities(kRootCapabilities | CAP_TO_MASK(CAP_SETPCAP)));
  TRY(ApplyFilter(jail.filter));
  UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) return SystemError("make a socket for the proxy");
  return OneDescriptor(std::move(socket));
}

// The agent's stderr. Only a sanitized build gives it one.
UniqueFd OpenAgentReports() {
#ifdef SANDLOT_AGENT_REPORTS
  return UniqueFd(::open(SANDLOT_AGENT_REPORTS, O_WRONLY | O_APPEND | O_CLOEXEC));
#else
  return UniqueFd();
#endif
}

[[noreturn]] void ExecAgent(int program, int channel, const Descriptors& cgroup_files,
                            const UniqueFd& reports) {
  const int null = ::open("/dev/null", O_RDWR);
  std::vector<int> fds{null, null, reports ? reports.get() : null, channel};
  for (const UniqueFd& file : cgroup_files) fds.push_back(file.get());
  const int moved_program = static_cast<int>(fds.size());
  fds.push_back(program);
  ResetSignalHandlers();
  if (RenumberDescriptors(fds) && ::fcntl(moved_program, F_SETFD, FD_CLOEXEC) == 0) {
    ::fexecve(moved_program, ExecArray({kAgentName}).data(), ExecArray({}).data());
  }
  ::_exit(1);
}

}  // namespace

Result<Descriptors> StartWorkspaceJail(const WorkspaceJail& jail) {
  const Descriptors cgroup_files = TRY(jail.cgroups.Make(jail.limits));
  TRY(jail.cgroups.JoinAsAgent());
  // If the host runs out of memory, commands should go first, then agents, then we.
  TRY(WriteFile("/proc/self/oom_score_adj", "500"));
  ::umask(022);
  const UniqueFd reports = OpenAgentReports();
  TRY(Stage(jail));

  SocketPair status = MakeMessageSockets();
  SocketPair channel = MakeSockets(SOCK_STREAM);
  if (!status.ours || !channel.ours) return SystemError("open a workspace's channel");
  Descriptors made = OneDescriptor(std::move(channel.ours));
  constexpr int kFlags = kJailNamespaces | CLONE_NEWCGROUP | CLONE_PARENT | SIGCHLD;
  const long agent = ::syscall(SYS_clone, kFlags, 0, 0, 0, 0);
  if (agent < 0) return SystemError("make the namespaces of a workspace");
  if (agent == 0) {
    status.ours = {};
    const Result<Descriptors> confined = Confine(jail);
    if (!SendReport(status.theirs.get(), confined) || !confined) ::_exit(1);
    ExecAgent(jail.agent_program, channel.theirs.get(), cgroup_files, reports);
  }
  status.theirs = {};
  made.push_back(std::move(TRY(ReceiveReport(status.ours.get(), "a workspace's jail")).front()));
  return made;
}

}  // namespace sandlot
