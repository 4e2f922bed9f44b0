#include "daemon.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "connection.h"

namespace sandlot::bench {
namespace {

double ReadKiB(const std::string& path, std::string_view label) {
  const std::string text = ReadFile(path).value_or("");
  const std::size_t at = text.find(label);
  return at == text.npos ? 0 : std::strtod(&text[at + label.size()], nullptr);
}

}  // namespace

double TreeSizeKiB(std::string_view pid) {
  double size = ReadKiB(fmt::format("/proc/{}/smaps_rollup", pid), "\nPss:");
  std::error_code gone;
  for (const auto& thread :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid), gone)) {
    const std::string children = ReadFile(thread.path() / "children").value_or("");
    for (const std::string_view child : Split(Trim(children), ' ')) size += TreeSizeKiB(child);
  }
  return size;
}

Result<std::unique_ptr<Daemon>> Daemon::Start(const std::string& program,
                                              std::vector<std::string> settings) {
  auto daemon = std::make_unique<Daemon>();
  std::string directory = std::filesystem::temp_directory_path() / "sandlot-bench-XXXXXX";
  if (::mkdtemp(directory.data()) == nullptr) return SystemError("create", directory);
  daemon->directory_ = directory;
  const UniqueFd log = TRY(Open(directory + "/log", O_WRONLY | O_CREAT));
  const std::vector<std::string> command{program,       "serve",      "--listen",
                                         "127.0.0.1:0", "--data-dir", directory};
  ::setenv("SANDLOT_API_KEY", kApiKey, 1);
  ::setenv("SANDLOT_CONFIG", "/dev/null", 1);  // Not that of an installed package.
  daemon->pid_ = ::fork();
  if (daemon->pid_ == 0) {
    ::dup2(log.get(), STDERR_FILENO);
    for (std::string& setting : settings) ::putenv(setting.data());
    ::execv(program.c_str(), ExecArray(command).data());
    ::_exit(1);
  }
  const std::string line = TRY(daemon->AwaitLog("\"listening\""));
  const std::string address = TRY(Json::Parse(line, 2))["address"].String();
  daemon->port_ = ParseNumber<unsigned short>(Split(address, ':').back()).value_or(0);
  if (TRY(ReadFile(directory + "/log")).contains("fork_server"))
    TRY(daemon->AwaitLog("python-data"));
  return daemon;
}

Daemon::~Daemon() {
  if (pid_ > 0 && ::kill(pid_, SIGTERM) == 0) ::waitpid(pid_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Result<std::string> Daemon::AwaitLog(std::string_view text) const {
  std::string log;
  for (const auto start = Clock::now(); Clock::now() - start < Seconds(300);) {
    std::this_thread::sleep_for(Milliseconds(50));
    log = TRY(ReadFile(directory_ + "/log"));
    for (const std::string_view line : Split(log, '\n')) {
      if (line.contains(text)) return std::string(line);
    }
  }
  return Fail(fmt::format("the daemon did not log {}:\n{}", text, Abbreviate(log, 4000)));
}

double Daemon::PeakMemoryMiB() const {
  return ReadKiB(fmt::format("/proc/{}/status", pid_), "VmHWM:") / 1024;
}

double Daemon::ProportionalSetSizeMiB() const { return TreeSizeKiB(std::to_string(pid_)) / 1024; }

}  // namespace sandlot::bench
