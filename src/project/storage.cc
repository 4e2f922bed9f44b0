#include "project/storage.h"

#include <sys/file.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "project/unfinished_restore.h"

namespace sandlot {
namespace {

constexpr std::size_t kDiskThreads = 8;
constexpr std::size_t kNetworkThreads = 32;
constexpr std::size_t kShortestVaultKey = 32;
constexpr Seconds kPatienceOfTheLoop{3};

// Null for a directory.
Result<std::shared_ptr<Bucket>> OpenBucket(const StorageOptions& options) {
  return options.blobs.url.empty() ? std::shared_ptr<Bucket>() : Bucket::Open(options.blobs);
}

// Where every replica finds it, and a dump of the database does not.
Result<std::string> KeyInBucket(const StorageOptions& options, Database& database,
                                const std::string& fresh) {
  const std::shared_ptr<Bucket> bucket = TRY(OpenBucket(options));
  std::string key = fresh;
  TRY(database.Transact("vault", [&]() -> Result<> {
    // A bucket's first write can take longer than a transaction is usually given.
    if (database.is_shared())
      TRY(database.Execute("SET LOCAL idle_in_transaction_session_timeout = '120s'"));
    const Result<std::string> kept = bucket->Get("vault-key");
    if (Is(kept, ErrorKind::kNotFound)) return bucket->Put("vault-key", fresh);
    key = TRY(kept);
    return {};
  }));
  return key;
}

Result<std::string> LoadVaultKey(const StorageOptions& options, Database& database) {
  const std::string path = options.directory + "/vault-key";
  const std::string fresh = RandomHex(32) + "\n";
  std::string key = Environment("SANDLOT_VAULT_KEY");
  if (key.empty() && database.is_shared() && !options.blobs.url.empty() && !Exists(path))
    key = TRY(KeyInBucket(options, database, fresh));
  if (key.empty()) key = TRY(ReadOrCreateFile(path, fresh));
  if (Trim(key).size() < kShortestVaultKey) {
    return Fail("the vault's key needs 32 characters or more; try `openssl rand -hex 32`");
  }
  return std::string(Trim(key));
}

Blobs::IsRecorded IsFunctionsCode(Database& database) {
  return [&database](const std::string& blob) -> Result<bool> {
    return !TRY(database.Query("SELECT 1 FROM functions WHERE code = ?", {blob})).empty();
  };
}

}  // namespace

Result<std::unique_ptr<Database>> OpenDatabase(const StorageOptions& options, Seconds patience) {
  if (!options.database.empty()) return OpenPostgres(options.database, patience);
  TRY(CreateDirectories(options.directory));
  if (HasUnfinishedRestore(options.directory))
    return Fail("the restore into " + options.directory + " has not finished; run it again");
  // SQLite does not wait its turn to switch a new database to WAL.
  const UniqueFd turn = TRY(LockDirectory(options.directory));
  return OpenSqlite(options.directory + "/sandlot.db");
}

Result<Vault> OpenVault(const StorageOptions& options, Database& database) {
  Vault vault(database, TRY(LoadVaultKey(options, database)));
  TRY(vault.CheckKey(Vault::Opener::kCommand));
  return vault;
}

Result<std::string> InstanceOf(const std::string& directory) {
  std::error_code ignored;
  const std::string path = std::filesystem::weakly_canonical(directory + "/instance", ignored);
  return Sha256Hex(path + TRY(ReadOrCreateFile(path, RandomHex(16)))).substr(0, 16);
}

Result<std::string> StoreIdOf(Database& database) {
  TRY(database.Execute("UPDATE store SET id = ? WHERE id = ''", {RandomHex(6)}));
  return TRY(database.Query("SELECT id FROM store")).at(0)[0];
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
  const std::shared_ptr<Bucket> bucket = TRY(OpenBucket(options));
  const auto open_blobs = [&](const std::string& name) {
    const std::string directory = options.directory + "/" + name;
    return bucket ? OpenBlobs(directory, owner, bucket) : OpenBlobs(directory, owner);
  };
  Parts parts{.lock = std::move(lock)};
  parts.database = TRY(OpenDatabase(options));
  parts.reader = TRY(OpenDatabase(options, kPatienceOfTheLoop));
  parts.vault_key = TRY(LoadVaultKey(options, *parts.database));
  parts.blobs = TRY(open_blobs("files"));
  parts.archives = TRY(open_blobs("archives"));
  parts.functions = TRY(open_blobs("functions"));
  auto storage = std::make_unique<Storage>(loop, options, std::move(parts));
  if (storage->database().is_shared()) {
    const std::string home = TRY(InstanceOf(options.directory));
    TRY(storage->replicas().Join(TRY(OpenDatabase(options, kPatienceOfTheLoop)), storage->reader(),
                                 {.options = options.replicas,
                                  .home = home,
                                  .key = storage->vault().key(),
                                  .blobs = bucket ? bucket->place() : home}));
  }
  TRY(storage->vault().CheckKey(Vault::Opener::kDaemon));
  TRY(storage->files().Recover());
  TRY(storage->functions().Recover(IsFunctionsCode(storage->database())));
  return storage;
}

Storage::Storage(EventLoop& loop, const StorageOptions& options, Parts parts)
    : parts_(std::move(parts)),
      vault_(database(), parts_.vault_key),
      replicas_(loop),
      projects_(*parts_.reader),
      files_(database(), *parts_.blobs, options.file_expiry),
      variables_(database(), options.variable_expiry),
      workers_(loop, options.database.empty() && options.blobs.url.empty() ? kDiskThreads
                                                                           : kNetworkThreads) {}

Result<> Storage::RemoveExpired() const {
  TRY(files_.RemoveExpired());
  TRY(functions().Sweep(IsFunctionsCode(database())));
  return variables_.RemoveExpired();
}

}  // namespace sandlot
