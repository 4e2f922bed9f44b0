#include "jail/workspace_cgroups.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "jail/cgroup_files.h"

namespace sandlot {
namespace {

// Above the output that the agent may hold; the rest is for the page cache of its file calls.
constexpr MiB kAgentMemory{512};
constexpr std::uint64_t kAgentProcesses = 256;  // Its threads, and each command's supervisor.
constexpr Seconds kPatience{60};

void KillMembers(const std::string& cgroup) {
  const auto members = [&] { return "\n" + ReadFile(cgroup + "/cgroup.procs").value_or(""); };
  const std::string listed = members();
  std::vector<std::pair<std::string, UniqueFd>> processes;
  for (const std::string_view pid : Split(listed, '\n')) {
    processes.emplace_back("\n" + std::string(pid) + "\n",
                           OpenPidfd(ParseNumber<pid_t>(pid).value_or(0)));
  }
  // A pid that is still listed was not reused by a stranger in between.
  const std::string still_listed = members();
  for (const auto& [line, process] : processes) {
    if (!still_listed.contains(line)) continue;
    ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
  }
}

enum class Freezer : std::uint8_t { kThawed, kFrozen };

Result<> SetFreezer(const Hierarchy& place, const std::string& below, Freezer state) {
  const bool is_frozen = state == Freezer::kFrozen;
  return place.v1
             ? WriteFile(place.path + below + "/freezer.state", is_frozen ? "FROZEN" : "THAWED")
             : WriteFile(place.path + below + "/cgroup.freeze", is_frozen ? "1" : "0");
}

// v1 can miss a process, until it is told again.
bool TryFreezing(const Hierarchy& place, const std::string& below) {
  return SetFreezer(place, below, Freezer::kFrozen) &&
         ReadFile(place.path + below + (place.v1 ? "/freezer.state" : "/cgroup.events"))
             .value_or("")
             .contains(place.v1 ? "FROZEN" : "frozen 1");
}

}  // namespace

WorkspaceCgroups::WorkspaceCgroups(const CgroupTree& tree, std::string_view id)
    : places_(tree.Branches()) {
  for (Hierarchy& place : places_) place.path += "/" + std::string(id);
}

const Hierarchy& WorkspaceCgroups::With(std::string_view controller) const {
  return *std::ranges::find_if(places_, [&](const Hierarchy& h) { return h.Has(controller); });
}

Result<Descriptors> WorkspaceCgroups::Make(const SlotLimits& limits) const {
  SlotLimits with_spare = limits;
  ++with_spare.processes;
  const SlotLimits of_agent{.memory = kAgentMemory, .cpu_cores = 1, .processes = kAgentProcesses};
  for (const Hierarchy& place : places_) {
    TRY(MakeCgroup(place.path));
    if (!place.v1) TRY(EnableControllers(place.path));
    TRY(MakeLimitedCgroup(place, place.path + "/agent", of_agent));
    TRY(MakeLimitedCgroup(place, place.path + "/user", with_spare));
  }
  const Hierarchy& memory = With("memory");
  const char* memory_events = memory.v1 ? "/user/memory.oom_control" : "/user/memory.events";
  Descriptors files = OneDescriptor(TRY(Open(memory.path + memory_events, O_RDONLY)));
  files.push_back(TRY(Open(With("pids").path + "/user/pids.events", O_RDONLY)));
  for (const Hierarchy& place : places_) {
    files.push_back(TRY(Open(JoinFile(place, place.path + "/user"), O_WRONLY)));
  }
  return files;
}

Result<> WorkspaceCgroups::JoinAsAgent() const {
  for (const Hierarchy& place : places_)
    TRY(WriteFile(JoinFile(place, place.path + "/agent"), "0"));
  return {};
}

Result<> WorkspaceCgroups::Freeze() const {
  const Hierarchy& place = With("freezer");
  TRY(SetFreezer(place, "", Freezer::kFrozen));
  if (PollUntil([&] { return TryFreezing(place, ""); }, kPatience)) return {};
  return Fail("the workspace's processes do not freeze");
}

Result<> WorkspaceCgroups::Thaw() const {
  return SetFreezer(With("freezer"), "", Freezer::kThawed);
}

// The agent first, since it puts commands into the other.
bool WorkspaceCgroups::FreezeForBackup() const {
  return TryFreezing(With("freezer"), "/agent") && TryFreezing(With("freezer"), "/user");
}

void WorkspaceCgroups::ThawAfterBackup() const {
  for (const char* leaf : {"/user", "/agent"})
    std::ignore = SetFreezer(With("freezer"), leaf, Freezer::kThawed);
}

bool WorkspaceCgroups::Exist() const {
  return Exists(With("freezer").path + "/agent") || Exists(With("freezer").path + "/user");
}

Result<> WorkspaceCgroups::Remove() const {
  // The agent is among these, and all others die with it.
  KillMembers(With("freezer").path + "/agent");
  for (const Hierarchy& place : places_) TRY(RemoveCgroups(place.path, kPatience));
  return {};
}

}  // namespace sandlot
