// Each project's secrets, encrypted under a key that is not in the database. Calls block.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "store/database.h"

namespace sandlot {

using Secrets = std::map<std::string, std::string>;

inline constexpr std::size_t kMaxSecretsPerProject = 1000;

// A pair for Signature V4. No run can ask for one.
struct AccessKey {
  std::string id;
  std::string project;
  std::string secret;
};

class Vault {
 public:
  struct Entry {
    Json ToJson() const;

    std::string name;
    WallTime updated_at;
  };

  // With any key, it can list and delete.
  Vault(Database& database, std::string key) : database_(database), key_(std::move(key)) {}

  // Fails unless the key is the database's, which the first key becomes. A daemon may also give a
  // database that has no secrets a new one.
  enum class Opener : std::uint8_t { kDaemon, kCommand };
  Result<> CheckKey(Opener opener) const;

  Result<Entry> Put(const std::string& project, const std::string& name,
                    std::string_view value) const;
  Result<std::vector<Entry>> List(const std::string& project) const;
  Result<> Delete(const std::string& project, const std::string& name) const;

  // For runs alone: no door may show what this returns.
  Result<Secrets> Reveal(const std::string& project) const;

  Result<AccessKey> CreateAccessKey(const std::string& project, const std::string& label) const;
  Result<AccessKey> FindAccessKey(const std::string& id) const;  // Fails with kUnauthorized.

  // For other records that may hold a secret.
  const std::string& key() const { return key_; }

 private:
  Database& database_;
  std::string key_;
};

}  // namespace sandlot
