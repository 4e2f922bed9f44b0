#include "packages/installation.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/message_socket.h"
#include "base/text.h"
#include "egress/proxy.h"
#include "image/layer.h"
#include "image/tar_writer.h"
#include "jail/cgroup_meter.h"
#include "jail/identity.h"
#include "jail/install_jail.h"
#include "jail/report.h"
#include "packages/installer.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kMostProcesses = 1024;
constexpr double kAllCores = 1024;

std::string HostOf(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return "";
  url.remove_prefix(scheme_end + 3);
  url = url.substr(0, url.find_first_of("/ \t"));
  return Endpoint::Parse(url.substr(url.rfind('@') + 1), 80).value_or(Endpoint()).host;
}

// The public internet less network.deny, and the operator's mirrors wherever they are.
Result<EgressPolicy> PolicyFor(const LayerPlan& plan, const std::string& base) {
  NetworkOptions network = plan.network;
  network.allow.clear();
  network.requests = UINT32_MAX;
  network.traffic = {UINT32_MAX};
  // The default image has the mirror that it was built from.
  const std::string sources =
      plan.image.name.empty() ? ReadFile(base + "/etc/apt/sources.list").value_or("") : "";
  std::vector<std::string_view> urls = Split(sources, '\n');
  urls.insert(urls.end(),
              {plan.image.debian_mirror, plan.packages.pip_index, plan.packages.npm_registry});
  for (const std::string_view url : urls) {
    if (std::string host = HostOf(url); !host.empty())
      network.allow_internal.push_back(std::move(host));
  }
  return EgressPolicy::From(network);
}

// Runs until it is killed. It parses what the installer sends, so it keeps no privilege.
Result<> ServeProxy(const EgressPolicy& policy, int jail, std::uint32_t first_host_id) {
  Descriptors socket = TRY(ReceiveReport(jail, "the installer's jail"));
  TRY(DropDaemonPrivileges(first_host_id));
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Changing user cleared it.
  EventLoop loop;
  Dialer dialer(loop, policy);
  EgressProxy proxy(dialer, [](std::string_view why) { fmt::print(stderr, "sandlot: {}\n", why); });
  TRY(proxy.Listen(std::move(socket.at(0))));
  SendReport(jail, Descriptors());
  loop.Run();
  return {};
}

Result<> SendTree(const std::string& root, const UniqueFd& pipe, std::string step) {
  Progress progress(std::move(step));
  TarWriter tar([&](std::string_view bytes) {
    progress.Add(bytes.size());
    return WriteAll(pipe.get(), bytes, "to the installer's jail");
  });
  if (!root.empty()) TRY(tar.AddTree(root));
  return tar.Close();
}

Result<> RunInstaller(const Jail& jail, const Descriptors& cgroups, const LayerPlan& plan,
                      const std::string& base, const std::string& root,
                      const std::string& workshop) {
  const EgressPolicy policy = TRY(PolicyFor(plan, base));
  SocketPair to_proxy = MakeMessageSockets();
  std::optional<Child> proxy;
  if (!plan.packages.offline) {
    proxy.emplace(TRY(
        Child::Fork([&] { return ServeProxy(policy, to_proxy.ours.get(), plan.first_host_id); })));
  }
  to_proxy.ours = {};
  Pipe image = TRY(MakePipe());
  Pipe packages = TRY(MakePipe());
  Pipe layer = TRY(MakePipe());
  const InstallerJob job{
      .plan = plan,
      // A mirror that this host trusts must be trusted in there too.
      .certificates = ReadFile("/etc/ssl/certs/ca-certificates.crt").value_or("") + "\n" +
                      policy.certificates(),
      .image = image.read.get(),
      .packages = packages.read.get(),
      .layer = layer.write.get(),
      .proxy = proxy ? to_proxy.theirs.get() : -1};
  Child installer =
      TRY(StartInstallJail(jail, cgroups, workshop, {job.image, job.packages, job.layer, job.proxy},
                           [&] { return BeInstaller(jail, job); }));
  for (UniqueFd* theirs : {&image.read, &packages.read, &layer.write}) *theirs = {};
  const auto exchange = [&]() -> Result<> {
    TRY(SendTree(base, std::exchange(image.write, {}), "Copying the image into a sandbox"));
    TRY(SendTree(plan.packages.directory, std::exchange(packages.write, {}), "Installing"));
    return ApplyLayer(layer.read.get(), root, nullptr);
  };
  const Result<> exchanged = exchange();
  for (UniqueFd* ours : {&image.write, &packages.write, &layer.read}) *ours = {};
  const Result<> ended = installer.Wait();
  // A failure of the jail's also breaks our pipes.
  const bool is_ours = ended || (!exchanged && exchanged.error().kind == ErrorKind::kStorageFull);
  return is_ours ? exchanged : ended;
}

// What is in it belongs to the jail's users, so only a jail is sure to be allowed.
Result<> Clear(const Jail& jail, const Descriptors& cgroups, const std::string& workshop) {
  return TRY(StartInstallJail(jail, cgroups, workshop, {},
                              []() -> Result<> {
                                std::error_code error;
                                std::filesystem::remove_all(kInstallerRoot, error);
                                if (error)
                                  return Fail("cannot remove the installer's files: " +
                                              error.message());
                                return {};
                              }))
      .Wait();
}

}  // namespace

Result<> Install(const LayerPlan& plan, const std::string& base, const std::string& root) {
  const JailSpec spec{.slot_limits = {.memory = plan.packages.memory,
                                      .cpu_cores = kAllCores,
                                      .processes = kMostProcesses},
                      .total_memory = plan.packages.memory,
                      .first_host_id = plan.first_host_id};
  const Jail jail = TRY(Jail::Prepare(spec));
  const Descriptors cgroups = TRY(jail.cgroups->MakeSlot(0, spec.slot_limits));
  // Open to the jail's root; the directory above keeps everyone else out.
  const std::string workshop = plan.image.directory + "/installing";
  TRY(CreateDirectories(workshop));
  if (::chmod(workshop.c_str(), 0777) != 0) return SystemError("open up", workshop);
  TRY(Clear(jail, cgroups, workshop));
  const Result<> installed = RunInstaller(jail, cgroups, plan, base, root, workshop);
  const Result<> cleared = Clear(jail, cgroups, workshop);
  if (!installed && TRY(CgroupMeter::Open(cgroups)).Read().memory_kills > 0) {
    return Fail(fmt::format("it needed more than {} MiB of memory (packages.memory_mib)",
                            plan.packages.memory.count));
  }
  return installed ? cleared : installed;
}

}  // namespace sandlot
