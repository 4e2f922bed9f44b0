#include "base/process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/files.h"

namespace sandlot {
namespace {

Result<pid_t> Spawn(const std::vector<std::string>& arguments, int output,
                    int errors = STDERR_FILENO) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  pid_t pid = -1;
  const int failure = ::posix_spawnp(&pid, arguments.front().c_str(), &actions, nullptr,
                                     ExecArray(arguments).data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) return SystemError("start", arguments.front());
  return pid;
}

Result<> AwaitSuccess(pid_t pid, const std::string& name) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)) < 0) return SystemError("wait for", name);
  if (WIFSIGNALED(status))
    return Fail(name + " died of signal " + std::to_string(WTERMSIG(status)));
  if (status != 0) return Fail(name + " exited with " + std::to_string(WEXITSTATUS(status)));
  return {};
}

}  // namespace

std::vector<char*> ExecArray(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

Result<> RunProgram(const std::vector<std::string>& arguments) {
  return AwaitSuccess(TRY(Spawn(arguments, STDERR_FILENO)), arguments.front());
}

Result<ProgramOutput> CaptureProgram(const std::vector<std::string>& arguments, bool with_stderr) {
  Pipe output = TRY(MakePipe());
  const pid_t pid =
      TRY(Spawn(arguments, output.write.get(), with_stderr ? output.write.get() : STDERR_FILENO));
  output.write = {};
  std::string text = ReadAll(output.read.get(), "").value_or("");
  return ProgramOutput{.succeeded = AwaitSuccess(pid, "").has_value(), .text = std::move(text)};
}

void CloseAllBut(std::vector<int> keep) {
  std::ranges::sort(keep);
  int next = STDERR_FILENO + 1;
  for (const int fd : keep) {
    if (fd > next) ::close_range(next, fd - 1, 0);
    next = std::max(next, fd + 1);
  }
  ::close_range(next, ~0U, 0);
}

Result<> RenumberDescriptors(std::vector<int> fds) {
  const int count = static_cast<int>(fds.size());
  // Out of the way first, in case one has a number that is about to be overwritten.
  for (int& fd : fds) fd = ::fcntl(fd, F_DUPFD, count);
  for (int number = 0; number < count; ++number) {
    if (::dup2(fds[number], number) < 0) return SystemError("pass on a descriptor");
  }
  if (::close_range(count, ~0U, 0) != 0) return SystemError("close descriptors");
  return {};
}

bool IsHungUp(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return ::poll(&state, 1, 0) == 1;
}

void ResetSignalHandlers() {
  for (int signal = 1; signal < NSIG; ++signal) std::ignore = std::signal(signal, SIG_DFL);
}

UniqueFd OpenPidfd(pid_t pid) {
  return UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

bool PollUntil(const std::function<bool()>& is_done, Seconds patience) {
  for (const auto start = Clock::now(); !is_done();) {
    const Seconds waited = Clock::now() - start;
    if (waited > patience) return false;
    std::this_thread::sleep_for(std::clamp<Seconds>(waited / 8, Seconds(0.0002), Seconds(0.05)));
  }
  return true;
}

Result<Child> Child::Fork(const std::function<Result<>()>& body,
                          std::optional<std::vector<int>> keep) {
  constexpr std::size_t kLongestReport = 4096;  // It fits the pipe, so nobody need be reading.
  Pipe report = TRY(MakePipe());
  const pid_t pid = ::fork();
  if (pid < 0) return SystemError("fork");
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (keep) {
      keep->push_back(report.write.get());
      CloseAllBut(*keep);
    }
    const Result<> outcome = body();
    if (!outcome)
      std::ignore =
          WriteAll(report.write.get(), outcome.error().message.substr(0, kLongestReport), "");
    ::_exit(outcome ? 0 : 1);
  }
  UniqueFd process = OpenPidfd(pid);
  if (!process) return SystemError("open a pidfd");
  ::fcntl(report.read.get(), F_SETFL, O_NONBLOCK);
  return Child(std::move(process), std::move(report.read));
}

Child::~Child() {
  if (!process_) return;
  ::syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  std::ignore = Wait();
}

Result<> Child::Wait() {
  const UniqueFd process = std::move(process_);
  siginfo_t end{};
  if (TEMP_FAILURE_RETRY(::waitid(P_PIDFD, process.get(), &end, WEXITED)) != 0) {
    return SystemError("wait for a process");
  }
  if (end.si_code == CLD_EXITED && end.si_status == 0) return {};
  std::string report(8192, '\0');
  report.resize(std::max<ssize_t>(0, ::read(report_.get(), report.data(), report.size())));
  if (!report.empty()) return Fail(report);
  return Fail((end.si_code == CLD_EXITED ? "it exited with " : "it died of signal ") +
              std::to_string(end.si_status));
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace sandlot
