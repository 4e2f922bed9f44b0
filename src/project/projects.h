// Projects and their API keys. A key is kept only as its hash; it is random, so that needs no salt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "store/database.h"

namespace sandlot {

// The operator's own key belongs to it.
inline constexpr std::string_view kDefaultProject = "default";

struct Project {
  Json ToJson() const;

  std::string name{kDefaultProject};
  std::uint64_t concurrency = 0;  // 0 for runs.project_concurrency.
  bool has_workspaces = true;
  bool prefers_own_cloud = false;
};

struct ApiKey {
  Json ToJson() const;

  std::string id;
  std::string project;
  std::string label;
  WallTime created_at;
};

struct NewApiKey {
  ApiKey entry;
  std::string key;
};

class Projects {
 public:
  explicit Projects(Database& database) : database_(database) {}

  Result<Project> Get(const std::string& name) const;
  Result<std::vector<Project>> List() const;

  // These four make the project if it is new.
  Result<> Ensure(const std::string& name) const;
  Result<> SetConcurrency(const std::string& name, std::uint64_t concurrency) const;
  Result<> AllowWorkspaces(const std::string& name, bool allowed) const;
  Result<NewApiKey> CreateKey(const std::string& project, const std::string& label) const;

  // These two include the vault's access keys.
  Result<std::vector<ApiKey>> ListKeys() const;

  // Takes a key's id, or the key.
  Result<> RevokeKey(const std::string& id_or_key) const;

  // Fails with kUnauthorized.
  Result<Project> Authenticate(std::string_view key, std::string_view operators_key) const;

 private:
  Database& database_;
};

}  // namespace sandlot
