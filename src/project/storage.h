// Everything that projects keep, open, and the threads that wait for it. It is in the data
// directory, or in PostgreSQL and S3.
#pragma once

#include <memory>
#include <string>

#include "base/workers.h"
#include "project/file_store.h"
#include "project/projects.h"
#include "project/variables.h"
#include "project/vault.h"
#include "replica/replicas.h"
#include "store/bucket.h"

namespace sandlot {

struct StorageOptions {
  std::string directory;
  std::string database;  // A URL, or empty for SQLite.
  BucketOptions blobs;
  ReplicaOptions replicas;
  Seconds file_expiry{7 * 86400};
  Seconds variable_expiry{7 * 86400};
};

// These two make what is missing, and may be used beside a running daemon.
Result<std::unique_ptr<Database>> OpenDatabase(const StorageOptions& options,
                                               Seconds patience = Seconds(30));
Result<Vault> OpenVault(const StorageOptions& options, Database& database);

// Names the data directory: the same after a restart, and another for a copy beside it.
Result<std::string> InstanceOf(const std::string& directory);

// Names the database, wherever that is moved to.
Result<std::string> StoreIdOf(Database& database);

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
    std::unique_ptr<Blobs> blobs;
    std::unique_ptr<Blobs> archives;
    std::unique_ptr<Blobs> functions;
    std::string vault_key;
  };
  Storage(EventLoop& loop, const StorageOptions& options, Parts parts);

  // These two have a connection that never waits for a writer, so the event loop may use them to
  // look up single rows.
  Database& reader() const { return *parts_.reader; }
  const Projects& projects() const { return projects_; }

  Database& database() const { return *parts_.database; }
  const Blobs& archives() const { return *parts_.archives; }    // Of workspaces and skills.
  const Blobs& functions() const { return *parts_.functions; }  // Their zips.
  const Vault& vault() const { return vault_; }
  const FileStore& files() const { return files_; }
  const Variables& variables() const { return variables_; }
  Replicas& replicas() { return replicas_; }
  Workers& workers() { return workers_; }

  Result<> RemoveExpired() const;

 private:
  Parts parts_;
  Vault vault_;
  Replicas replicas_;
  Projects projects_;
  FileStore files_;
  Variables variables_;
  Workers workers_;  // Last, since its work uses the rest.
};

}  // namespace sandlot
