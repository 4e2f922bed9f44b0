// Containers for runs, from a Docker engine.
#pragma once

#include <mutex>
#include <semaphore>

#include "backend/container/container_launcher.h"
#include "backend/docker/docker_api.h"
#include "backend/run_backend.h"
#include "image/oci.h"

namespace sandlot {

struct DockerOptions {
  std::string host;
  std::string runtime;
};

class DockerEngine final : public ContainerEngine {
 public:
  // Its containers are labelled with `owner`, and it touches no others.
  DockerEngine(DockerOptions options, std::string image, const RunLimits& limits, std::string owner)
      : options_(std::move(options)),
        image_{.path = std::move(image)},
        limits_(limits),
        owner_(std::move(owner)) {}

  Result<> Prepare() override;
  Epitaph Host(const std::string& name, int daemon) override;
  Result<> Remove(const std::string& name) override;

 private:
  // More at once only slow the engine down.
  static constexpr int kMostStarting = 16;

  Result<> CheckAbilities(DockerApi& api) const;
  Result<> EnsureImage(DockerApi& api);
  Result<> RemoveOrphans(DockerApi& api);
  std::string Specification() const;
  Result<> Create(DockerApi& api, const std::string& name);

  DockerOptions options_;
  ImageExport image_;
  RunLimits limits_;
  std::string owner_;
  DockerEndpoint endpoint_;
  std::mutex loading_;
  std::counting_semaphore<kMostStarting> starting_{kMostStarting};
};

}  // namespace sandlot
