#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <thread>

#include "archive/tree.h"
#include "backup/backup.h"
#include "backup/disk_copy.h"
#include "backup/inventory.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "jail/backup_hold.h"
#include "store/blob_hold.h"
#include "store/sqlite_snapshot.h"

namespace sandlot {
namespace {

constexpr std::array kSmallFiles{"api-key", "root-key", "vault-key", "image", "instance"};
constexpr Seconds kLongestDeletion{3};

class Backup {
 public:
  Backup(const std::string& data, BackupWriter writer)
      : data_(data), disks_(data + "/workspaces"), writer_(writer) {}

  Result<Json> Take(const std::string& scratch) {
    const UniqueFd disk_hold = TRY(HoldDisks(disks_));
    for (const std::string folder : kBlobFolders) {
      if (Exists(data_ + "/" + folder))
        blob_holds_.emplace(folder, TRY(BlobHold::Begin(data_ + "/" + folder)));
    }
    const WallTime created_at = Now();
    TRY(AddRecordsAndBlobs(TRY(CopyRecords(scratch))));
    for (const std::string& disk : inventory_.disks) TRY(AddDisk(disk));
    Json summary = Summary(created_at);
    TRY(writer_.Add(kSummarySection, [&](const ByteSink& sink) { return sink(summary.text()); }));
    TRY(writer_.Close());
    return summary;
  }

 private:
  struct Gap {
    std::string name;
    std::string cause;
  };

  Result<UniqueFd> OpenBlob(const std::string& path) const {
    const std::size_t slash = path.find('/');
    const auto hold = blob_holds_.find(path.substr(0, slash));
    if (hold == blob_holds_.end()) return Fail("its folder is missing", ErrorKind::kNotFound);
    return hold->second.Open(path.substr(slash + 1));
  }

  // A file's bytes go before its record, so a deletion that came before the hold is waited for.
  Result<UniqueFd> CopyRecords(const std::string& scratch) {
    for (const Clock::time_point start = Clock::now();;) {
      const SqliteSnapshot snapshot = TRY(SqliteSnapshot::Take(data_ + "/sandlot.db"));
      inventory_ = TRY(ListBlobsAndDisks(snapshot.database()));
      const auto is_there = [this](const std::string& blob) { return OpenBlob(blob).has_value(); };
      if (Clock::now() - start > kLongestDeletion ||
          std::ranges::all_of(inventory_.blobs, is_there))
        return snapshot.CopyInto(scratch);
      std::this_thread::sleep_for(Milliseconds(100));
    }
  }

  Result<> AddFiles(int database, const AddFile& add) {
    TRY(add("sandlot.db", database));
    for (const std::string name : kSmallFiles) {
      const std::string path = data_ + "/" + name;
      if (Exists(path)) TRY(add(name, TRY(Open(path, O_RDONLY)).get()));
    }
    for (const std::string& blob : inventory_.blobs) {
      const Result<UniqueFd> file = OpenBlob(blob);
      if (Is(file, ErrorKind::kNotFound)) {
        gaps_.push_back({blob, file.error().message});
        continue;
      }
      if (!file) return std::unexpected(file.error());
      TRY(add(blob, file->get()));
    }
    return {};
  }

  Result<> AddRecordsAndBlobs(const UniqueFd& database) {
    return writer_.Add(".", [&](const ByteSink& sink) -> Result<> {
      const auto counted = [&](std::string_view piece) {
        progress_.Add(piece.size());
        return sink(piece);
      };
      TRY(PackFiles(counted, std::bind_front(&Backup::AddFiles, this, database.get())));
      return {};
    });
  }

  // One guest must not be able to keep everybody from having a backup.
  Result<> AddDisk(const std::string& name) {
    const Result<> copied = CopyDisk(disks_, name, writer_, progress_);
    if (copied) return {};
    const Error& error = copied.error();
    if (error.kind != ErrorKind::kWorkspaceFailed)
      return Fail(fmt::format("cannot copy the disk {}: {}", name, error.message), error.kind);
    gaps_.push_back({"workspaces/" + name, ToUtf8(error.message)});
    return {};
  }

  Json Summary(WallTime created_at) const {
    JsonWriter json;
    json.BeginObject().Member("created_at", FormatTime(created_at));
    json.Member("blobs", inventory_.blobs.size()).Member("disks", inventory_.disks.size());
    json.Key("elsewhere").Array(inventory_.disks_elsewhere).Key("missing").BeginArray();
    for (const auto& [name, cause] : gaps_)
      json.BeginObject().Member("name", name).Member("cause", cause).EndObject();
    return json.EndArray().EndObject().TakeJson();
  }

  std::string data_;
  std::string disks_;
  BackupWriter writer_;
  Progress progress_{"Backing up", Progress::Start::kQuiet};
  std::map<std::string, BlobHold> blob_holds_;
  BackupInventory inventory_;
  std::vector<Gap> gaps_;
};

}  // namespace

Result<Json> TakeBackup(const std::string& data_directory, int file, const std::string& scratch) {
  const std::string database = data_directory + "/sandlot.db";
  struct stat status{};
  if (::stat(database.c_str(), &status) != 0) return SystemError("find", database);
  // Root too: it would store the owners of an ordinary user's guests as the host sees them.
  if (status.st_uid != ::geteuid()) {
    return Fail(
        fmt::format("{} belongs to the user {}, who must take its backup", database, status.st_uid),
        ErrorKind::kForbidden);
  }
  return Backup(data_directory, TRY(BackupWriter::Begin(file))).Take(scratch);
}

}  // namespace sandlot
