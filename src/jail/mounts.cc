#include "jail/mounts.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/message_socket.h"
#include "base/process.h"
#include "base/text.h"
#include "channel/spawn.h"
#include "jail/host_cgroups.h"
#include "jail/report.h"

namespace sandlot {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV;

Result<> Mount(const char* type, const std::string& target, unsigned long flags,
               const char* options = nullptr) {
  if (::mount(type, target.c_str(), type, flags, options) != 0) return SystemError("mount", target);
  return {};
}

Result<> Bind(const std::string& source, const std::string& target) {
  if (::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0) {
    return SystemError("bind", target);
  }
  return {};
}

Result<> MakeReadOnly(const std::string& target) {
  return Mount(nullptr, target, MS_REMOUNT | MS_BIND | MS_RDONLY | kInert);
}

Result<> Link(const char* target, const char* name) {
  if (::symlink(target, name) != 0) return SystemError("link", name);
  return {};
}

Result<> MountDevices() {
  TRY(Mount("tmpfs", "dev", kInert | MS_NOEXEC, "mode=755,size=64k"));
  for (const std::string name : {"dev/null", "dev/zero", "dev/full", "dev/urandom"}) {
    TRY(CreateFile(name, "", 0));
    // Not read-only, or `touch "$LOG"` would fail where the log is /dev/null.
    TRY(Bind("/" + name, name));
  }
  TRY(Link("urandom", "dev/random"));
  TRY(Link("/proc/self/fd", "dev/fd"));
  TRY(Link("fd/0", "dev/stdin"));
  TRY(Link("fd/1", "dev/stdout"));
  return Link("fd/2", "dev/stderr");
}

Result<> MountTerminals() {
  TRY(CreateFile("dev/tty", "", 0));
  TRY(Bind("/dev/tty", "dev/tty"));
  TRY(CreateDirectories("dev/pts"));
  // The host has a few thousand for everyone.
  TRY(Mount("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620,gid=5,max=64"));
  return Link("pts/ptmx", "dev/ptmx");
}

Result<> MountMemory(const std::string& target, const char* mode, MiB size) {
  TRY(CreateDirectories(target));
  const std::uint64_t files = size.bytes() / 16384;
  const std::string options = fmt::format("mode={},size={}m,nr_inodes={}", mode, size.count, files);
  return Mount("tmpfs", target, kInert, options.c_str());
}

// Mount points are directories of the root layer, whatever the image has in their place.
Result<> LayOutDisk() {
  for (const char* name : {"disk/volume", "disk/work", "disk/root", "disk/root/workspace",
                           "disk/root/proc", "disk/root/dev", "disk/root/run"}) {
    if (::mkdir(name, 0755) != 0 && errno != EEXIST) return SystemError("create", name);
  }
  return {};
}

Result<> MountGuestFiles(const JailSpec& spec, const SyscallFilter& run_filter) {
  const std::string directory = fmt::format(".{}/", kGuestFilesDirectory);
  TRY(Mount("tmpfs", directory, kInert, "mode=755"));
  for (const EmbeddedFile& file : spec.guest_files) {
    const std::string path = directory + std::string(file.name);
    TRY(CreateDirectories(path.substr(0, path.rfind('/'))));
    TRY(CreateFile(path, file.content, 0755));
  }
  TRY(CreateFile(std::string(".") + kRunFilterPath, run_filter.bpf, 0644));
  const std::string users = TRY(UsersWithSlots(".", spec.max_slots));
  TRY(CreateFile(directory + "passwd", users, 0644));
  TRY(MakeReadOnly(directory));
  return Bind(directory + "passwd", "etc/passwd");
}

// For what libraries write while they are preloaded. Each sandbox covers it with its own.
Result<> MountServerScratch() {
  TRY(Mount("tmpfs", "sandbox", kInert, "mode=755,size=16m"));
  for (const std::string name : {"work", "home", "tmp", "code"}) {
    TRY(CreateDirectories("sandbox/" + name));
  }
  return {};
}

Result<> MountCodeFolders(const UniqueFd& detached) {
  const std::string target = std::string(".") + kCodeFoldersDirectory;
  TRY(CreateDirectories(target));
  struct statvfs status{};
  if (::move_mount(detached.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0 ||
      ::statvfs(target.c_str(), &status) != 0) {
    return SystemError("mount", target);
  }
  // A user namespace may not lift that.
  const unsigned long kept = (status.f_flag & ST_NOEXEC) != 0 ? MS_NOEXEC : 0;
  return Mount(nullptr, target, MS_REMOUNT | MS_BIND | MS_RDONLY | kInert | kept);
}

Result<> MountRoot(unsigned long flags) {
  TRY(Mount(nullptr, "/", MS_REC | MS_PRIVATE));
  // The image's own path may be closed to us by now. Any directory will do to hold it.
  TRY(Bind(".", "/tmp"));
  if (::chdir("/tmp") != 0) return SystemError("enter the image");
  TRY(Mount(nullptr, ".", MS_REMOUNT | MS_BIND | kInert | flags));
  TRY(Mount("proc", "proc", kInert | MS_NOEXEC));
  TRY(MountDevices());
  TRY(Link("/sandbox/shm", "dev/shm"));
  return MakeReadOnly("dev");
}

// Docker's seccomp profile denies pivot_root. Moved on top of the old root, the image leaves no way
// back for a process that can neither unmount nor chroot.
Result<> SwitchRoot() {
  if (::syscall(SYS_pivot_root, ".", ".") == 0) {
    if (::umount2(".", MNT_DETACH) != 0) return SystemError("detach the host's root");
  } else if (::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 || ::chroot(".") != 0) {
    return SystemError("switch to the image");
  }
  if (::chdir("/") != 0) return SystemError("enter the root");
  return {};
}

}  // namespace

Result<> UncoverKernelFileSystems() {
  if (::geteuid() != 0) return {};
  if (::unshare(CLONE_NEWNS) != 0) return SystemError("make a mount namespace");
  TRY(Mount(nullptr, "/", MS_REC | MS_SLAVE));
  TRY(Mount("proc", "/proc", kInert | MS_NOEXEC));
  const auto without_freezer = FindOwnHierarchies().value_or(std::vector<Hierarchy>());
  for (const Hierarchy& hierarchy : FindOwnHierarchies("freezer").value_or(without_freezer)) {
    if (::access(hierarchy.path.c_str(), W_OK) == 0) continue;
    TRY(Mount(nullptr, hierarchy.mount_point, MS_REMOUNT | MS_BIND | kInert | MS_NOEXEC));
  }
  return {};
}

Result<std::string> UsersWithSlots(const std::string& root, std::uint32_t max_slots,
                                   std::uint32_t id_offset) {
  const std::string of_image = TRY(ReadFile(root + "/etc/passwd"));
  std::string users;
  for (const std::string_view line : Split(of_image, '\n')) {
    if (!line.starts_with("sandbox:")) users += fmt::format("{}\n", line);
  }
  for (std::uint32_t slot = 0; slot < max_slots; ++slot) {
    users += fmt::format("sandbox:x:{}:{}::/sandbox/home:/bin/bash\n",
                         id_offset + kFirstGuestId + slot, id_offset + kFirstGuestId);
  }
  return users;
}

Result<UniqueFd> DetachedMountOf(const std::string& directory, int user_namespace) {
  const SocketPair sockets = MakeMessageSockets();
  TRY(TRY(Child::Fork([&]() -> Result<> {
        // A new mount namespace takes the current directory along.
        if (::chdir(directory.c_str()) != 0 || ::setns(user_namespace, CLONE_NEWUSER) != 0 ||
            ::unshare(CLONE_NEWNS) != 0) {
          return SystemError("enter", directory);
        }
        TRY(Mount(nullptr, "/", MS_REC | MS_PRIVATE));
        UniqueFd tree(
            ::open_tree(AT_FDCWD, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
        if (!tree) return SystemError("clone the mount of", directory);
        SendReport(sockets.theirs.get(), OneDescriptor(std::move(tree)));
        return {};
      })).Wait());
  return std::move(TRY(ReceiveReport(sockets.ours.get(), "a helper")).at(0));
}

Result<> EnterImage(const JailSpec& spec, const SyscallFilter& run_filter,
                    const UniqueFd& code_folders) {
  TRY(MountRoot(MS_RDONLY));
  TRY(MountGuestFiles(spec, run_filter));
  TRY(MountServerScratch());
  if (code_folders) TRY(MountCodeFolders(code_folders));
  TRY(SwitchRoot());
  if (::chdir("/sandbox/work") != 0) return SystemError("enter the working directory");
  return {};
}

Result<> EnterWritableRoot() {
  TRY(MountRoot(0));
  return SwitchRoot();
}

Result<> EnterWorkspaceRoot(MiB memory, bool has_image) {
  TRY(LayOutDisk());
  TRY(CreateDirectories("root"));
  if (has_image) {
    TRY(Mount("overlay", "root", kInert,
              "lowerdir=image,upperdir=disk/root,workdir=disk/work,userxattr"));
  } else {
    TRY(MountMemory("root", "755", MiB{1}));
    for (const char* name : {"root/workspace", "root/proc", "root/dev"})
      TRY(CreateDirectories(name));
  }
  TRY(Bind("disk/volume", "root/workspace"));
  if (::chdir("root") != 0) return SystemError("enter the root layer");
  TRY(Mount("proc", "proc", kInert | MS_NOEXEC));
  // Root could otherwise raise the limits that its own namespaces have.
  TRY(Bind("proc/sys", "proc/sys"));
  TRY(Mount(nullptr, "proc/sys", MS_REMOUNT | MS_BIND | MS_RDONLY | kInert | MS_NOEXEC));
  TRY(MountDevices());
  TRY(MountTerminals());
  TRY(MountMemory("dev/shm", "1777", SizeOfDevShm(memory)));
  TRY(MountMemory("run", "755", SizeOfRun(memory)));
  TRY(MakeReadOnly("dev"));
  return SwitchRoot();
}

}  // namespace sandlot
