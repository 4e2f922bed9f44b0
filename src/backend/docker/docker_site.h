// What runs and workspaces on one Docker engine have in common.
#pragma once

#include <mutex>

#include "backend/docker/docker.h"
#include "backend/docker/docker_api.h"
#include "base/json_writer.h"

namespace sandlot {

class DockerSite {
 public:
  explicit DockerSite(DockerOptions options) : options_(std::move(options)) {}

  // Checks that the engine will do, and gives it the image at that path.
  Result<> Prepare(const std::string& image);

  DockerApi Api() const { return DockerApi(endpoint_); }

  // A container that has no network and no capabilities, and ends with its channel.
  struct Container {
    std::string name;
    std::string image;     // Its path.
    std::string_view job;  // The agent's argument.
    std::uint32_t user = 0;
    Ownership::Labels labels;
    Json host_config;  // Further members.
  };
  Result<> Create(DockerApi& api, const Container& container);

  Result<> Remove(const std::string& name) const;

  static JsonWriter& WriteLimits(JsonWriter& json, const SlotLimits& limits);

  // A query's parameter for what has these labels, and matches the other filters given.
  static std::string Filter(const Ownership::Labels& labels, const Json& others = {});

 private:
  Result<> CheckAbilities(DockerApi& api) const;
  Result<std::string> TagOf(const std::string& image);
  Result<> EnsureImage(DockerApi& api, const std::string& image);

  DockerOptions options_;
  DockerEndpoint endpoint_;
  std::mutex loading_;
  std::mutex tagging_;
  std::map<std::string, std::string> tags_;  // By path.
};

}  // namespace sandlot
