#include "project/storage.h"

#include <sys/file.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kDiskThreads = 8;
constexpr std::size_t kShortestVaultKey = 32;

}  // namespace

Result<std::unique_ptr<Database>> OpenDatabase(const std::string& directory) {
  TRY(CreateDirectories(directory));
  // SQLite does not wait its turn to switch a new database to WAL.
  const UniqueFd turn = TRY(LockDirectory(directory));
  return Database::Open(directory + "/sandlot.db");
}

Result<Vault> OpenVault(const std::string& directory, Database& database, Vault::Opener opener) {
  std::string key = Environment("SANDLOT_VAULT_KEY");
  if (key.empty()) key = TRY(ReadOrCreateFile(directory + "/vault-key", RandomHex(32) + "\n"));
  if (Trim(key).size() < kShortestVaultKey) {
    return Fail("the vault's key needs 32 characters or more; try `openssl rand -hex 32`");
  }
  Vault vault(database, std::string(Trim(key)));
  TRY(vault.CheckKey(opener));
  return vault;
}

Result<UniqueFd> LockDataDirectory(const std::string& directory) {
  TRY(CreateDirectories(directory));
  UniqueFd lock = TRY(Open(directory + "/lock", O_RDWR | O_CREAT));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Fail("another daemon is using the data directory " + directory);
  }
  return lock;
}

Result<std::unique_ptr<Storage>> Storage::Open(EventLoop& loop, const StorageOptions& options,
                                               UniqueFd lock, uid_t owner) {
  const std::string& directory = options.directory;
  std::unique_ptr<Database> database = TRY(OpenDatabase(directory));
  std::unique_ptr<Database> reader = TRY(OpenDatabase(directory));
  Vault vault = TRY(OpenVault(directory, *database, Vault::Opener::kDaemon));
  Blobs blobs = TRY(Blobs::Open(directory + "/files", owner));
  Blobs archives = TRY(Blobs::Open(directory + "/archives", owner));
  auto storage = std::make_unique<Storage>(loop, options,
                                           Parts{.lock = std::move(lock),
                                                 .database = std::move(database),
                                                 .reader = std::move(reader),
                                                 .blobs = std::move(blobs),
                                                 .archives = std::move(archives),
                                                 .vault = std::move(vault)});
  TRY(storage->files().Recover());
  return storage;
}

Storage::Storage(EventLoop& loop, const StorageOptions& options, Parts parts)
    : parts_(std::move(parts)),
      projects_(*parts_.reader),
      files_(database(), parts_.blobs, options.file_expiry),
      variables_(database(), options.variable_expiry),
      workers_(loop, kDiskThreads) {}

Result<> Storage::RemoveExpired() const {
  TRY(files_.RemoveExpired());
  return variables_.RemoveExpired();
}

}  // namespace sandlot
