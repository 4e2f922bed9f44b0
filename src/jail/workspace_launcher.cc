#include "jail/workspace_launcher.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "channel/agent.h"
#include "jail/cgroup_files.h"
#include "jail/identity.h"
#include "jail/mounts.h"
#include "jail/workspace_jail.h"

namespace sandlot {
namespace {

using Action = WorkspaceLauncher::Action;
using Answer = WorkspaceLauncher::Answer;
using Request = WorkspaceLauncher::Request;

struct Reply {
  bool succeeded = false;
  ErrorKind kind = ErrorKind::kInternal;
  FixedText<1024> text;
  WorkspaceLauncher::DiskUse disk;
};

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

// An ordinary user reaches the files of its subordinate ids only from within a namespace.
Result<> ReachAllFiles() {
  if (::geteuid() == 0) return {};
  return EnterUserNamespace(TRY(MakeWorkspaceUserNamespace(0)).get());
}

Result<Answer> Measure(const WorkspaceDisk& disk) {
  TRY(ReachAllFiles());
  return Answer{.disk = {.bytes = TRY(disk.MeasureBytes()), .is_bounded = disk.is_image()}};
}

Result<Answer> ListDisks(const std::string& directory) {
  std::string names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    names += entry.path().filename().native() + "\n";
  }
  if (error) return Fail("cannot list " + directory + ": " + error.message());
  UniqueFd file(::memfd_create("disks", MFD_CLOEXEC));
  TRY(WriteAll(file.get(), names, "a list"));
  ::lseek(file.get(), 0, SEEK_SET);
  return Answer{.descriptors = OneDescriptor(std::move(file))};
}

Result<Answer> Perform(const Tools& tools, const Request& request) {
  const WorkspaceJailSpec& spec = tools.spec;
  const std::string id(request.id.view());
  const std::string image(request.image.view());
  if (!IsPlainName(id, "_", 60) || request.slot >= spec.max_slots) {
    return Fail("the launcher has no such workspace or slot");
  }
  const WorkspaceDisk disk(spec.directory + "/" + id);
  const WorkspaceCgroups cgroups(*tools.cgroups, id);
  switch (request.action) {
    case Action::kFindImage: {
      const std::string path = TRY(spec.find_image(image));
      return Answer{.text = path.substr(path.rfind('/') + 1)};
    }
    case Action::kBoot:
    case Action::kBootBare: {
      const WorkspaceJail jail{
          .cgroups = cgroups,
          .disk = disk,
          .filter = tools.filter,
          .agent_program = tools.agent_program.get(),
          .image = request.action == Action::kBoot ? TRY(spec.find_image(image)) : "",
          .limits = request.limits,
          .disk_size = request.disk_size,
          .first_host_id = spec.first_host_id + (request.slot * kGuestIdCount)};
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
      TRY(disk.Remove());
      break;
  }
  return Answer();
}

void SendAnswer(int socket, const Result<Answer>& answer) {
  Reply reply{.succeeded = answer.has_value()};
  reply.text.Assign(answer ? answer->text : answer.error().message);
  std::vector<int> fds;
  if (answer) {
    reply.disk = answer->disk;
    for (const UniqueFd& fd : answer->descriptors) fds.push_back(fd.get());
  } else {
    reply.kind = answer.error().kind;
  }
  SendMessage(socket, reply, fds);
}

Result<Answer> ReceiveAnswer(int socket) {
  Reply reply;
  AttachedFds attached;
  if (!ReceiveMessage(socket, reply, attached)) return SystemError("hear from the launcher");
  if (!reply.succeeded) return Fail(std::string(reply.text.view()), reply.kind);
  Answer answer{.text = std::string(reply.text.view()), .disk = reply.disk};
  for (UniqueFd& fd : attached.fds) {
    if (fd) answer.descriptors.push_back(std::move(fd));
  }
  return answer;
}

void ServeWorkspaces(const Tools& tools, int daemon) {
  SendReport(daemon, Descriptors());
  for (;;) {
    Request request;
    AttachedFds reply_to;
    if (!ReceiveMessage(daemon, request, reply_to)) return;
    const pid_t helper = ::fork();
    if (helper < 0) SendAnswer(reply_to.fds[0].get(), SystemError("fork"));
    if (helper != 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    ::close(daemon);
    SendAnswer(reply_to.fds[0].get(), Perform(tools, request));
    ::_exit(0);
  }
}

}  // namespace

Result<std::unique_ptr<WorkspaceLauncher>> WorkspaceLauncher::Fork(const WorkspaceJailSpec& spec) {
  const auto body = [&spec](UniqueFd daemon) {
    const Result<Tools> tools = PrepareTools(spec);
    if (!tools) {
      SendReport(daemon.get(), Fail(tools.error().message));
      return;
    }
    ServeInChild(std::move(daemon), std::bind_front(ServeWorkspaces, std::cref(*tools)),
                 [&tools] { ThawCgroups(tools->cgroups->Branches().front().path); });
  };
  return std::make_unique<WorkspaceLauncher>(TRY(LauncherProcess::Fork(body)));
}

std::unique_ptr<Operation> WorkspaceLauncher::Ask(
    EventLoop& loop, const Request& request, std::move_only_function<void(Result<Answer>)> done) {
  struct Asking final : Operation {
    std::optional<Watch> socket;
  };
  auto asking = std::make_unique<Asking>();
  SocketPair sockets = MakeMessageSockets();
  if (!sockets.ours ||
      !SendMessage(process_->socket(), request, std::array{sockets.theirs.get()})) {
    const auto failure = SystemError("reach the launcher");
    return Soon(loop, [failure, done = std::move(done)]() mutable { done(failure); });
  }
  Watch& socket = asking->socket.emplace(loop, std::move(sockets.ours));
  socket.WhenReadable(
      [fd = socket.fd(), done = std::move(done)]() mutable { done(ReceiveAnswer(fd)); });
  return asking;
}

}  // namespace sandlot
