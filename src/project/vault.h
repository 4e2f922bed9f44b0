// Each project's secrets, encrypted under a key that is not in the database. Calls block.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/database.h"

namespace sandlot {

using Secrets = std::map<std::string, std::string>;

inline constexpr std::size_t kMaxSecretsPerProject = 1000;

class Vault {
 public:
  struct Entry {
    std::string name;
    WallTime updated_at;
  };

  // Fails if the database has secrets that `key` does not open.
  static Result<Vault> Open(Database& database, std::string key);

  Result<Entry> Put(const std::string& project, const std::string& name,
                    std::string_view value) const;
  Result<std::vector<Entry>> List(const std::string& project) const;
  Result<> Delete(const std::string& project, const std::string& name) const;

  // For runs alone: no door may show what this returns.
  Result<Secrets> Reveal(const std::string& project) const;

  // For other records that may hold a secret.
  const std::string& key() const { return key_; }

 private:
  Vault(Database& database, std::string key) : database_(database), key_(std::move(key)) {}

  Result<std::string> Unlock(const SqlRow& row) const;

  Database& database_;
  std::string key_;
};

}  // namespace sandlot
