// A project's own AWS account, sealed under the vault's key. No run can ask for it.
#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"
#include "project/vault.h"

namespace sandlot {

// As the API spells where a run takes place.
inline constexpr std::string_view kSharedCloud = "shared";
inline constexpr std::string_view kOwnCloud = "aws";

Result<bool> NamesOwnCloud(std::string_view name, std::string_view where);

// It becomes part of a host's name, so nothing else may pass.
bool IsAwsRegion(std::string_view name);

struct Cloud {
  // Errors quote no credential.
  static Result<Cloud> Parse(const Json& object);

  JsonWriter& WriteAllButSecret(JsonWriter& json) const;

  std::string key_id;
  std::string secret;
  std::string session_token;  // Only the operator's can have one.
  std::string region;
  std::string role;  // Empty for one that we make.
  std::vector<std::string> subnets;
  std::vector<std::string> security_groups;
  MiB memory;  // 0 to go by the run's limit.
};

// Calls block.
class Clouds {
 public:
  Clouds(Database& database, const Vault& vault) : database_(database), vault_(vault) {}

  Result<> Put(const std::string& project, const Cloud& cloud) const;

  // These fail with kNotFound if the project has none.
  Result<Cloud> Get(const std::string& project) const;
  Result<> Delete(const std::string& project) const;  // Its runs go back to the shared sandboxes.
  Result<> Prefer(const std::string& project, bool own) const;

 private:
  Database& database_;
  const Vault& vault_;
};

}  // namespace sandlot
