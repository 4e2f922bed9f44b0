// A disk is a named volume, and each boot a new sandbox on it. No volume is tied to a sandbox's
// life, so whatever becomes of that, the files stay.

#include <fmt/core.h>

#include <future>
#include <thread>

#include "backend/hosted/opensandbox_api.h"
#include "channel/agent.h"

namespace sandlot {
namespace {

constexpr int kRenewalsPerLease = 6;
constexpr MiB kStandInClaim{1024};

class OpenSandboxWorkspaces final : public HostedEngine {
 public:
  using HostedEngine::HostedEngine;

  // Only a sandbox can make a volume.
  Result<> MakeDisk(const Machine& machine) override {
    OpenSandboxApi sandbox = For(machine.disk);
    TRY(sandbox.Create({.image = options().image,
                        .claim = ownership().NameOf(machine.disk),
                        .new_claim = machine.disk_size}));
    return sandbox.DeleteAll();
  }

  // OpenSandbox cannot delete a volume, and a volume manager does not say whether it has.
  Result<> RemoveDisk(const std::string& disk) override {
    const std::string claim = ownership().NameOf(disk);
    OpenSandboxApi sandbox = For(disk);
    // On Kubernetes a sandbox would wait for ever for a claim that is gone already.
    TRY(sandbox.Create({.image = options().image, .claim = claim, .new_claim = kStandInClaim}));
    const Foothold::Outcome emptied =
        TRY(sandbox.Run(AsRoot(fmt::format("find {} -xdev -mindepth 1 -delete", kVolumePath))));
    TRY(sandbox.DeleteAll());
    if (!emptied.succeeded) return sandbox.api().Failure("cannot empty a volume", emptied.errors);
    return options().volume_manager_url.empty() ? Result<>() : DeleteVolume(claim);
  }

  // There is no list of volumes, so this only shows that the server answers.
  Result<Names> ListDisks() override {
    TRY(For("none").List());
    return Names();
  }

  Result<Epitaph> Host(const Machine& machine, int daemon,
                       const std::function<void()>& on_up) override {
    OpenSandboxApi sandbox = For(machine.disk);
    const Result<> made = sandbox.Create(
        {.image = ReferenceOf(machine),
         .claim = ownership().NameOf(machine.volume),
         .memory = machine.limits.memory,
         .cpu_cores = machine.limits.cpu_cores,
         .is_sealed = !machine.is_bare && options().accept_unenforced_network.empty()});
    if (Is(made, ErrorKind::kNotFound))
      return Epitaph::Of(Epitaph::Cause::kEnded, made.error().message);
    TRY(made);
    // The thread is not waited for, since callers learn of the end only when this returns.
    std::promise<void> hosting;
    std::thread(&OpenSandboxWorkspaces::KeepAlive, this, sandbox.id(), hosting.get_future())
        .detach();
    return HostAgent(sandbox.api(), sandbox, Root::kFresh, daemon, on_up);
  }

  Result<> Halt(const std::string& disk) override { return For(disk).DeleteAll(); }

 private:
  OpenSandboxApi For(const std::string& disk) const {
    return {options(), ownership().OfDisk(disk)};
  }

  // A sandbox expires unless it is renewed, so none outlives a daemon that has gone for good.
  void KeepAlive(const std::string& id, const std::future<void>& hosting) const {
    OpenSandboxApi server(options(), {});
    while (hosting.wait_for(options().lease / kRenewalsPerLease) == std::future_status::timeout)
      std::ignore = server.Renew(id);
  }

  Result<> DeleteVolume(const std::string& claim) const {
    ProviderOptions manager = options();
    manager.url = manager.volume_manager_url;
    manager.key = manager.volume_manager_key;
    ProviderApi api("the volume manager", manager, {"Authorization", "Bearer " + manager.key});
    const ProviderReply reply = TRY(api.Send({.method = "DELETE", .url = "/v1/volumes/" + claim}));
    if (!reply.ok() && reply.status != 404) return api.Refusal(reply);
    return {};
  }
};

}  // namespace

Provider OpenSandboxProvider(const ProviderOptions& options, const Ownership& ownership) {
  ProviderOptions rooted = options;
  if (constexpr std::string_view kVersion = "/v1"; rooted.url.ends_with(kVersion))
    rooted.url.resize(rooted.url.size() - kVersion.size());
  return {std::make_unique<OpenSandboxWorkspaces>(rooted, ownership),
          HostedCapabilities(options, NetworkControl::kEnforced)};
}

}  // namespace sandlot
