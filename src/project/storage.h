// A data directory, open: everything that projects keep, and the threads that wait for its disk.
#pragma once

#include <memory>
#include <string>

#include "base/workers.h"
#include "project/file_store.h"
#include "project/projects.h"
#include "project/variables.h"
#include "project/vault.h"

namespace sandlot {

struct StorageOptions {
  std::string directory;
  Seconds file_expiry{7 * 86400};
  Seconds variable_expiry{7 * 86400};
};

// These two make what is missing, and may be used beside a running daemon.
Result<std::unique_ptr<Database>> OpenDatabase(const std::string& directory);
Result<Vault> OpenVault(const std::string& directory, Database& database, Vault::Opener opener);

// Fails if another process has it.
Result<UniqueFd> LockDataDirectory(const std::string& directory);

class Storage {
 public:
  // It goes on working after the caller has become `owner`.
  static Result<std::unique_ptr<Storage>> Open(EventLoop& loop, const StorageOptions& options,
                                               UniqueFd lock, uid_t owner);

  struct Parts {
    UniqueFd lock;
    std::unique_ptr<Database> database;
    std::unique_ptr<Database> reader;
    Blobs blobs;
    Blobs archives;
    Vault vault;
  };
  Storage(EventLoop& loop, const StorageOptions& options, Parts parts);

  // These two have a connection that never waits for a writer, so the event loop may use them to
  // look up single rows.
  Database& reader() const { return *parts_.reader; }
  const Projects& projects() const { return projects_; }

  Database& database() const { return *parts_.database; }
  const Blobs& archives() const { return parts_.archives; }  // Of workspaces and skills.
  const Vault& vault() const { return parts_.vault; }
  const FileStore& files() const { return files_; }
  const Variables& variables() const { return variables_; }
  Workers& workers() { return workers_; }

  Result<> RemoveExpired() const;

 private:
  Parts parts_;
  Projects projects_;
  FileStore files_;
  Variables variables_;
  Workers workers_;  // Last, since its work uses the rest.
};

}  // namespace sandlot
