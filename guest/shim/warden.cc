#include "shim/warden.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "channel/job.h"
#include "channel/spawn.h"
#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

constexpr int kRoundMilliseconds = 50;
constexpr int kRoundsForEachDiskCheck = 5;

using Words = std::vector<std::string>;

// Empty for a process that has gone.
Words WordsIn(int directory, const std::string& path) {
  const UniqueFd file(::openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC));
  Words words{""};
  std::array<char, 4096> piece;
  for (ssize_t size = 0; (size = ::read(file.get(), piece.data(), piece.size())) > 0;) {
    for (const char byte : std::string_view(piece.data(), size)) {
      if (byte != ' ' && byte != '\t' && byte != '\n') {
        words.back() += byte;
      } else if (!words.back().empty()) {
        words.emplace_back();
      }
    }
  }
  words.pop_back();
  return words;
}

Words NamesIn(int parent, const std::string& path) {
  Words names;
  DIR* directory = ::fdopendir(::openat(parent, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (directory == nullptr) return names;
  while (const dirent* entry = ::readdir(directory)) {
    const std::string_view name(static_cast<const char*>(entry->d_name));
    if (name != "." && name != "..") names.emplace_back(name);
  }
  ::closedir(directory);
  return names;
}

std::uint64_t NumberIn(const std::string& word) { return std::strtoull(word.c_str(), nullptr, 10); }

// Both read from the end, since a process's name comes first and may hold anything.
std::uint64_t OwnMemoryOf(int proc, const std::string& process) {
  const Words status = WordsIn(proc, process + "/status");
  std::uint64_t kib = 0;
  for (const char* label : {"RssAnon:", "RssShmem:"}) {
    const auto found = std::find(status.rbegin(), status.rend(), label);
    if (found != status.rend() && found != status.rbegin()) kib += NumberIn(found[-1]);
  }
  return kib << 10U;
}

std::uint64_t CpuMicrosecondsOf(int proc, const std::string& process) {
  const Words fields = WordsIn(proc, process + "/stat");
  const auto name_end = std::find_if(fields.rbegin(), fields.rend(),
                                     [](const std::string& word) { return word.ends_with(')'); });
  constexpr int kUserTime =
      11;  // Then the system's, and both again for children that it has reaped.
  if (name_end - fields.rbegin() < kUserTime + 4) return 0;
  std::uint64_t ticks = 0;
  for (int field = kUserTime; field < kUserTime + 4; ++field)
    ticks += NumberIn(name_end.base()[field]);
  return ticks * 1'000'000 / ::sysconf(_SC_CLK_TCK);
}

std::uint64_t disk_left = 0;

int CountAgainstDisk(const char* /*path*/, const struct stat* status, int type, FTW* /*place*/) {
  constexpr std::uint64_t kBlockBytes = 512;
  const std::uint64_t bytes =
      std::max(type == FTW_NS ? 0 : status->st_blocks * kBlockBytes, kDiskBytesPerInode);
  if (bytes > disk_left) return 1;
  disk_left -= bytes;
  return 0;
}

bool IsOverDisk(const Beat& beat) {
  constexpr int kOpenDirectories = 16;
  disk_left = beat.most_disk_bytes;
  const int verdict = ::nftw(beat.directory.c_str(), CountAgainstDisk, kOpenDirectories, FTW_PHYS);
  return verdict > 0 || (verdict < 0 && errno == ENAMETOOLONG);
}

// With no path and no recursion, since a guest chose the depth. Nothing else may be changing it.
void RemoveTree(const std::string& top) {
  std::vector<Words> left{{top}};
  while (!left.front().empty()) {
    if (left.back().empty()) {
      left.pop_back();
      if (::chdir("..") != 0 || ::rmdir(left.back().back().c_str()) != 0) return;
    }
    const std::string& name = left.back().back();
    if (::unlink(name.c_str()) == 0 || errno != EISDIR || ::rmdir(name.c_str()) == 0) {
      left.back().pop_back();
    } else if (::chdir(name.c_str()) == 0) {
      left.push_back(NamesIn(AT_FDCWD, "."));
    } else {
      return;
    }
  }
}

void Publish(const Beat& beat, const Ledger::Entries& entries) {
  std::ignore = ::pwrite(beat.ledger, &entries, sizeof entries, offsetof(Ledger, entries));
}

class Warden {
 public:
  Warden(const Beat& beat, pid_t worker) : beat_(beat), worker_(worker) {}

  [[noreturn]] void Watch(int alarm) {
    const int worker = static_cast<int>(::syscall(SYS_pidfd_open, worker_, 0));
    std::array events{pollfd{.fd = worker, .events = POLLIN}, pollfd{.fd = kResultFd},
                      pollfd{.fd = alarm}};
    if (worker >= 0) ::poll(events.data(), events.size(), -1);
    for (int round = 1; worker >= 0 && ::poll(events.data(), 2, kRoundMilliseconds) == 0; ++round) {
      ReapOrphans();
      Count();
      entries_.was_over_disk = round % kRoundsForEachDiskCheck == 0 && IsOverDisk(beat_);
      if (entries_.was_over_memory || entries_.was_over_disk) break;
    }
    End();
  }

 private:
  // The worker must stay, so that its number goes on naming the group.
  void ReapOrphans() const {
    for (siginfo_t ended{}; ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
                            ended.si_pid != 0 && ended.si_pid != worker_;
         ended = {}) {
      ::waitpid(ended.si_pid, nullptr, __WALL);
    }
  }

  static std::uint64_t CpuMicrosecondsOfReaped() {
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    return ((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000) + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
  }

  void Count() {
    // What we have, a sandbox shares with its fork server.
    const std::uint64_t inherited = OwnMemoryOf(beat_.proc, "self");
    entries_ = {.cpu_microseconds = CpuMicrosecondsOfReaped()};
    Words processes{"self"};
    for (std::size_t i = 0; i < processes.size(); ++i) {
      const std::string process = processes[i];
      std::uint64_t memory = 0;
      for (const std::string& id : NamesIn(beat_.proc, process + "/task")) {
        const std::string thread = std::string(process).append("/task/").append(id);
        std::ranges::move(WordsIn(beat_.proc, thread + "/children"), std::back_inserter(processes));
        if (memory == 0) memory = OwnMemoryOf(beat_.proc, thread);  // The first may have ended.
      }
      if (i == 0) continue;
      entries_.memory_bytes += memory - std::min(memory, inherited);
      entries_.cpu_microseconds += CpuMicrosecondsOf(beat_.proc, process);
    }
    Ledger ledger;
    std::ignore = ::pread(beat_.ledger, &ledger, sizeof ledger, 0);
    // An interpreter on the cold path is watched before it has a job.
    entries_.was_over_memory =
        ledger.most_memory_bytes > 0 && entries_.memory_bytes > ledger.most_memory_bytes;
    Publish(beat_, entries_);
  }

  [[noreturn]] void End() {
    ::kill(-worker_, SIGKILL);
    int status = 0;
    rusage usage{};
    ::wait4(worker_, &status, __WALL, &usage);
    while (::waitpid(-1, nullptr, __WALL) > 0) {
    }
    entries_.cpu_microseconds = CpuMicrosecondsOfReaped();
    Publish(beat_, entries_);
    const Frame exit{.wait_status = status, .size = static_cast<std::uint64_t>(usage.ru_maxrss)};
    std::ignore = ::write(kResultFd, &exit, sizeof exit);
    ::close(kResultFd);
    RemoveTree(beat_.directory);
    ::_exit(0);
  }

  const Beat& beat_;
  pid_t worker_;
  Ledger::Entries entries_;
};

}  // namespace

int ContinueUnderWarden(const Beat& beat) {
  Publish(beat, {});
  std::array<int, 2> alarm{};
  Require(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && ::pipe2(alarm.data(), O_CLOEXEC) == 0,
          "become a warden");
  const pid_t worker = ::fork();
  Require(worker >= 0, "start the worker");
  Require(::setpgid(worker, worker) == 0 || worker > 0, "start a process group");
  if (worker == 0) {
    ::close(alarm[0]);
    return alarm[1];
  }
  sigset_t all{};
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);  // The interpreter's handlers must never run here.
  std::array kept{kResultFd, alarm[0], beat.proc, beat.ledger};
  std::ranges::sort(kept);
  unsigned first = 0;
  for (const int fd : kept) ::syscall(SYS_close_range, std::exchange(first, fd + 1), fd - 1, 0);
  ::syscall(SYS_close_range, first, ~0U, 0);
  Warden(beat, worker).Watch(alarm[0]);
}

}  // namespace sandlot::shim
