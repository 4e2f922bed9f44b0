// The sandboxes of one disk on an OpenSandbox server, which are found by their metadata.
#pragma once

#include "backend/hosted/hosted_engine.h"

namespace sandlot {

class OpenSandboxApi final : public Foothold {
 public:
  struct Plan {
    std::string image;
    std::string claim;
    MiB new_claim;  // With this size it is made if it is missing.
    MiB memory{256};
    double cpu_cores = 1;
    bool is_sealed = false;  // From the network.
  };

  OpenSandboxApi(const ProviderOptions& options, Ownership::Labels labels);

  Result<Names> List();
  Result<> DeleteAll();  // And waits until none is running.

  // Makes the one that the other functions use, and waits until it runs. Fails with kNotFound if
  // the claim is missing.
  Result<> Create(const Plan& plan);

  Result<> Renew(const std::string& id);
  Result<> Upload(const std::string& path, const std::string& content) override;
  Result<Outcome> Run(const std::string& script) override;
  Result<ClientRequest> RequestTo(std::uint16_t port) override;

  const ProviderApi& api() const { return api_; }
  const std::string& id() const { return id_; }

 private:
  Result<std::string> Submit(const Plan& plan);
  Result<Json> StatusOf(const std::string& id);  // Null if it is gone.
  Result<> CheckSealed();
  Result<std::string> IdIn(const Json& sandbox) const;
  std::string ProxyPath(std::uint16_t port) const;

  ProviderApi api_;
  Ownership::Labels labels_;
  std::string id_;
};

}  // namespace sandlot
