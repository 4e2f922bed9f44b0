// What the providers share: bringing the agent into a running sandbox, and carrying its channel.
#pragma once

#include "backend/hosted/provider_api.h"
#include "backend/hosted/providers.h"

namespace sandlot {

// The three ways into a running sandbox.
class Foothold {
 public:
  struct Outcome {
    bool succeeded = false;
    std::string output;
    std::string errors;
  };

  virtual ~Foothold() = default;

  virtual Result<> Upload(const std::string& path, const std::string& content) = 0;
  virtual Result<Outcome> Run(const std::string& script) = 0;  // By sh, and perhaps twice.
  virtual Result<ClientRequest> RequestTo(std::uint16_t port) = 0;
};

class HostedEngine : public WorkspaceEngine {
 public:
  HostedEngine(ProviderOptions options, Ownership ownership)
      : options_(std::move(options)), ownership_(std::move(ownership)) {}

  Result<> Prepare() final;
  Result<> SetAside(const std::string& disk) final;
  Result<> SetFrozen(const std::string& disk, bool is_frozen) final;

 protected:
  enum class Root : std::uint8_t { kFresh, kKept };

  // As Host, once the sandbox is running.
  Result<Epitaph> HostAgent(const ProviderApi& api, Foothold& sandbox, Root root, int daemon,
                            const std::function<void()>& on_up) const;

  const ProviderOptions& options() const { return options_; }
  const Ownership& ownership() const { return ownership_; }

 private:
  Result<ClientRequest> StartAgent(const ProviderApi& api, Foothold& sandbox, Root root) const;

  ProviderOptions options_;
  Ownership ownership_;
  std::string agent_;
  std::string filter_;
  std::string digests_;  // Of those two, as sha256sum lists them.
};

// Runs `script` as root, by sudo if need be.
std::string AsRoot(std::string_view script);

std::string ReferenceOf(const WorkspaceEngine::Machine& machine);  // Of its image.

// As Kubernetes writes quantities.
std::string QuantityText(MiB size);
std::string QuantityText(double cores);

// With the network that the operator has accepted, or else `otherwise`.
WorkspaceCapabilities HostedCapabilities(const ProviderOptions& options, NetworkControl otherwise);

}  // namespace sandlot
