#include "packages/installer.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <set>

#include "base/embedded_file.h"
#include "base/files.h"
#include "egress/proxy.h"
#include "image/layer.h"
#include "image/tar_writer.h"
#include "jail/install_jail.h"
#include "jail/report.h"

namespace sandlot {

std::vector<EmbeddedFile> InstallScript();  // Made by the build.

namespace {

using Snapshot = std::map<std::string, std::tuple<ino_t, std::time_t, long>>;

// Nothing can set a file's ctime back.
auto StampOf(const struct stat& status) {
  return Snapshot::mapped_type(status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Result<> WalkKept(const TreeVisitor& visit) {
  return WalkTree("/", [&](const std::string& path, const struct stat& status) {
    return path.starts_with("tmp/") ? Result<>() : visit(path, status);
  });
}

Result<> SendChanges(Snapshot before, int pipe) {
  TarWriter layer([pipe](std::string_view bytes) { return WriteAll(pipe, bytes, "the layer"); });
  std::set<std::string> directories{""};
  TRY(WalkKept([&](const std::string& path, const struct stat& status) {
    if (S_ISDIR(status.st_mode)) directories.insert(path + "/");
    const auto old = before.extract(path);
    return old && old.mapped() == StampOf(status) ? Result<>() : layer.Add("", path, status);
  }));
  for (const auto& [removed, stamp] : before) {
    const std::size_t name_at = removed.rfind('/') + 1;
    if (!directories.contains(removed.substr(0, name_at))) continue;
    TRY(layer.AddEntry(std::string(removed).insert(name_at, kWhiteoutPrefix), S_IFREG | 0644));
  }
  return layer.Close();
}

std::vector<std::string> CommandFor(const PackageOptions& packages) {
  std::vector<std::string> command{"/usr/bin/env", "bash", "-c",
                                   std::string(InstallScript().at(0).content), "install"};
  for (const std::string& name : packages.apt) command.push_back("apt:" + name);
  for (const std::string& name : packages.pip) command.push_back("pip:" + name);
  for (const std::string& name : packages.npm) command.push_back("npm:" + name);
  return command;
}

std::vector<std::string> EnvironmentFor(const InstallerJob& job) {
  std::vector<std::string> environment{
      "PATH=/opt/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
      "apt_mirror=" + job.plan.image.debian_mirror, "pip_index=" + job.plan.packages.pip_index,
      "npm_registry=" + job.plan.packages.npm_registry};
  if (job.proxy < 0) return environment;
  for (const auto& [name, value] : ProxyEnvironment())
    environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

// The script's output passes through us, so that it never holds the operator's terminal or log.
Result<> RunScript(const InstallerJob& job) {
  const std::vector<std::string> command = CommandFor(job.plan.packages);
  const std::vector<std::string> environment = EnvironmentFor(job);
  Pipe console = TRY(MakePipe());
  Child script = TRY(Child::Fork([&]() -> Result<> {
    std::ignore = std::signal(SIGPIPE, SIG_DFL);
    ::dup2(TRY(Open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(console.write.get(), fd);
    ::execve(command[0].c_str(), ExecArray(command).data(), ExecArray(environment).data());
    return SystemError("start", "bash in the image");
  }));
  console.write = {};
  std::array<pollfd, 2> waits{{{console.read.get(), POLLIN, 0}, {script.pidfd(), POLLIN, 0}}};
  const Seconds timeout = job.plan.packages.timeout;
  for (const auto start = Clock::now(); waits[1].revents == 0;) {
    if (Clock::now() - start > timeout) {
      return Fail(
          fmt::format("it took longer than {:g} s (packages.timeout_seconds)", timeout.count()));
    }
    if (::poll(waits.data(), waits.size(), 1000) <= 0 || waits[0].revents == 0) continue;
    std::array<char, 65536> text;
    const ssize_t size = ::read(console.read.get(), text.data(), text.size());
    if (size <= 0) waits[0].fd = -1;
    if (size > 0) std::ignore = WriteAll(STDERR_FILENO, std::string_view(text.data(), size), "");
  }
  const Result<> ended = script.Wait();
  // Whatever it left running must not change files while they are sent.
  ::kill(-1, SIGKILL);
  while (::wait(nullptr) >= 0) {
  }
  if (!ended) return Fail(ended.error().message + "; its output is above");
  return {};
}

}  // namespace

Result<> BeInstaller(const Jail& jail, const InstallerJob& job) {
  if (job.proxy >= 0) {
    const UniqueFd proxy(job.proxy);
    SendReport(proxy.get(),
               OneDescriptor(UniqueFd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))));
    TRY(ReceiveReport(proxy.get(), "the installer's proxy"));
  }
  TRY(ApplyLayer(job.image, kInstallerRoot, nullptr));
  TRY(ConfineInstaller(jail, kInstallerRoot));
  TRY(ApplyLayer(job.packages, "/tmp/packages", nullptr));
  TRY(CreateFile("/tmp/certificates.pem", job.certificates, 0644));
  Snapshot before;
  TRY(WalkKept([&](const std::string& path, const struct stat& status) {
    before.emplace(path, StampOf(status));
    return Result<>();
  }));
  TRY(RunScript(job));
  return SendChanges(std::move(before), job.layer);
}

}  // namespace sandlot
