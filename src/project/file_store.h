// Each project's files: uploads, and what runs wrote. Only Begin is quick enough for the event
// loop.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "store/blobs.h"
#include "store/database.h"
#include "store/page.h"

namespace sandlot {

struct StoredFile {
  std::string id;
  std::string name;
  std::uint64_t size = 0;
  WallTime created_at;
  std::optional<WallTime> expires_at;
};

// Writes "id", "name", "size" and "url" into an object that has been begun.
JsonWriter& WriteFileReference(JsonWriter& json, const StoredFile& file);
Json FileReference(const StoredFile& file);

// A name that a file can have in a sandbox, and in any other directory.
Result<> CheckFileName(std::string_view name);

// A file that is not stored yet.
struct NewFile {
  StoredFile Described() const {
    return {.id = draft->name(), .name = name, .size = draft->size()};
  }

  std::string name;
  std::unique_ptr<Blobs::Draft> draft;
};

class FileStore {
 public:
  // An `expiry` of zero keeps files for good.
  FileStore(Database& database, const Blobs& blobs, Seconds expiry)
      : database_(database), blobs_(blobs), expiry_(expiry) {}

  Result<NewFile> Begin(std::string name) const;

  // Stores all of them or none, in one transaction with whatever `also` writes.
  Result<> Keep(const std::string& project, std::span<const NewFile> files,
                const std::function<Result<>()>& also = nullptr) const;

  // Fails with kNotFound, also for a file that has expired or is another project's.
  Result<StoredFile> Find(const std::string& project, const std::string& id) const;
  Result<UniqueFd> Read(const StoredFile& file) const { return blobs_.Read(file.id); }
  Result<Blobs::Opener> Gather(const std::vector<std::string>& ids) const {
    return blobs_.Gather(ids);
  }
  Result<> Delete(const std::string& project, const std::string& id) const;

  // Gives one more than the page's limit, if there are more.
  Result<std::vector<StoredFile>> List(const std::string& project, const PageRequest& page) const;

  Result<> Recover() const;
  Result<> RemoveExpired() const;

 private:
  Result<bool> IsRecorded(const std::string& id) const;
  Result<> Remove(const SqlRows& ids) const;

  Database& database_;
  const Blobs& blobs_;
  Seconds expiry_;
};

}  // namespace sandlot
