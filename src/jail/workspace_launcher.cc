#include "jail/workspace_launcher.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"
#include "channel/agent.h"
#include "jail/backup_hold.h"
#include "jail/cgroup_files.h"
#include "jail/disk_freezer.h"
#include "jail/identity.h"
#include "jail/mounts.h"
#include "jail/workspace_jail.h"

namespace sandlot {
namespace {

using Action = WorkspaceRequest::Action;
using Answer = WorkspaceAnswer;
using Request = WorkspaceRequest;

struct Tools {
  const WorkspaceJailSpec& spec;
  UniqueFd lock;
  UniqueFd agent_program;
  SyscallFilter filter;
  std::unique_ptr<CgroupTree> cgroups;
};

Result<Tools> PrepareTools(const WorkspaceJailSpec& spec) {
  Tools tools{.spec = spec};
  TRY(CreateDirectories(spec.directory));
  // Guests can leave set-user-ID files there.
  if (::chmod(spec.directory.c_str(), 0700) != 0) return SystemError("close", spec.directory);
  // Held until the last guest is gone, so the next daemon waits for that.
  tools.lock = TRY(LockDirectory(spec.directory));
  TRY(UncoverKernelFileSystems());
  // One copy in memory serves all, and none can change it.
  tools.agent_program = UniqueFd(::memfd_create(kAgentName, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  TRY(WriteAll(tools.agent_program.get(), spec.agent, kAgentName));
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
  if (::fcntl(tools.agent_program.get(), F_ADD_SEALS, kSeals) != 0) {
    return SystemError("seal", kAgentName);
  }
  tools.filter = TRY(CompileWorkspaceFilter());
  tools.cgroups = TRY(CgroupTree::Create(spec.total_memory, CgroupTree::Tenants::kWorkspaces));
  ::setenv("PATH", (Environment("PATH") + ":/usr/bin:/usr/sbin:/sbin").c_str(), 1);
  ::setenv("LC_ALL", "C", 1);
  return tools;
}

Result<Answer> Measure(const WorkspaceDisk& disk) {
  if (disk.NeedsRemounting())
    return Fail("its disk became read-only after an error of the host's, which may have been full",
                ErrorKind::kWorkspaceFailed);
  TRY(ReachAllFiles());
  return Answer{.disk_bytes = TRY(disk.MeasureBytes()), .is_disk_bounded = disk.is_image()};
}

Result<Answer> ListDisks(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    names.push_back(entry.path().filename());
  }
  if (error) return Fail("cannot list " + directory + ": " + error.message());
  return Answer::Listing(names);
}

Result<std::vector<JailMount>> PlanMounts(const WorkspaceJailSpec& spec, const Request& request) {
  std::vector<JailMount> planned;
  for (const WorkspaceMount& wanted : request.Mounts()) {
    JailMount mount{.disk_size = wanted.disk_size,
                    .below = "volume",
                    .path = std::string(wanted.path.view()),
                    .is_read_only = wanted.is_read_only};
    if (!wanted.host_path.view().empty()) {
      const HostDirectory found = TRY(FindHostDirectory(spec.host_paths, wanted.host_path.view()));
      if (found.is_read_only && !wanted.is_read_only) {
        return Fail(found.top + " may only be mounted read-only (workspaces.host_paths)",
                    ErrorKind::kForbidden);
      }
      mount.host = found;
      mount.below = found.below;
    } else if (!wanted.disk.view().empty()) {
      mount.disk.emplace(spec.directory + "/" + TRY(CheckedDiskName(wanted.disk.view())));
    }
    mount.below.append("/").append(wanted.sub_path.view());
    planned.push_back(std::move(mount));
  }
  return planned;
}

Result<Answer> Perform(const Tools& tools, const Request& request) {
  const WorkspaceJailSpec& spec = tools.spec;
  const std::string id = TRY(request.CheckedId());
  const std::string image(request.image.view());
  if (request.slot >= spec.max_slots) return Fail("the launcher has no such slot");
  const WorkspaceDisk disk(spec.directory + "/" + id);
  const WorkspaceCgroups cgroups(*tools.cgroups, id);
  switch (request.action) {
    case Action::kFindImage:
      return Answer::ForImage(spec.find_image, request);
    case Action::kListImages:
      return Answer::ForImages(spec.find_image);
    case Action::kBoot:
    case Action::kBootBare: {
      const std::string root =
          request.action == Action::kBoot ? TRY(spec.find_image.path(image)) : "";
      auto mounts = TRY(PlanMounts(spec, request));
      const WorkspaceJail jail{.cgroups = cgroups,
                               .disk = disk,
                               .filter = tools.filter,
                               .agent_program = tools.agent_program.get(),
                               .image = root,
                               .limits = request.limits,
                               .disk_size = request.disk_size,
                               .first_host_id = spec.first_host_id + (request.slot * kGuestIdCount),
                               .mounts = std::move(mounts)};
      return Answer{.descriptors = TRY(StartWorkspaceJail(jail))};
    }
    case Action::kListDisks:
      return ListDisks(spec.directory);
    case Action::kSetAside:
      TRY(disk.SetAside());
      break;
    case Action::kMeasure:
      return Measure(disk);
    case Action::kMakeDisk:
      TRY(disk.Make(spec.disk_kind, request.disk_size));
      break;
    case Action::kFreeze:
      TRY(cgroups.Freeze());
      break;
    case Action::kThaw:
      TRY(cgroups.Thaw());
      break;
    case Action::kHalt:
      TRY(cgroups.Remove());
      TRY(disk.AwaitRelease());
      break;
    case Action::kRemoveDisk:
      TRY(ReachAllFiles());
      TRY(RemoveOrHoldDisk(spec.directory, id));
      break;
  }
  return Answer();
}

void ServeWorkspaces(const Tools& tools, int daemon) {
  DiskFreezer freezer(tools.spec.directory, *tools.cgroups);
  SendReport(daemon, Descriptors());
  for (;;) {
    freezer.AwaitRequest(daemon);
    Request request;
    AttachedFds reply_to;
    if (!ReceiveMessage(daemon, request, reply_to)) return;
    freezer.Note(request);
    const pid_t helper = ::fork();
    if (helper < 0) SendAnswer(reply_to.fds[0].get(), SystemError("fork"));
    if (helper != 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    ::close(daemon);
    freezer.CloseSockets();
    SendAnswer(reply_to.fds[0].get(), Perform(tools, request));
    if (request.action == Action::kRemoveDisk) RemoveHeldDisks(tools.spec.directory);
    ::_exit(0);
  }
}

}  // namespace

Result<std::unique_ptr<LauncherProcess>> ForkWorkspaceLauncher(const WorkspaceJailSpec& spec) {
  const auto body = [&spec](UniqueFd daemon) {
    const Result<Tools> tools = PrepareTools(spec);
    if (!tools) {
      SendReport(daemon.get(), Fail(tools.error().message));
      return;
    }
    ServeInChild(std::move(daemon), std::bind_front(ServeWorkspaces, std::cref(*tools)),
                 [&tools] { ThawCgroups(tools->cgroups->Branches().front().path); });
  };
  return LauncherProcess::Fork(body);
}

}  // namespace sandlot
