#include "project/file_store.h"

#include <climits>

#include "base/expiry_clock.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kSelect =
    "SELECT id, name, size, created_at, expires_at FROM files WHERE project = ? AND expires_at > ?";

StoredFile FileOf(const SqlRow& row) {
  StoredFile file{.id = row[0],
                  .name = row[1],
                  .size = static_cast<std::uint64_t>(row.Integer(2)),
                  .created_at = row.Time(3)};
  if (row.Time(4) != WallTime::max()) file.expires_at = row.Time(4);
  return file;
}

}  // namespace

JsonWriter& WriteFileReference(JsonWriter& json, const StoredFile& file) {
  json.Member("id", file.id).Member("name", file.name).Member("size", file.size);
  return json.Member("url", "/v1/files/" + file.id);
}

Json FileReference(const StoredFile& file) {
  JsonWriter json;
  return WriteFileReference(json.BeginObject(), file).EndObject().TakeJson();
}

Result<> CheckFileName(std::string_view name) {
  if (!IsUtf8(name)) return Invalid("the file's name is not UTF-8");
  if (name.size() > NAME_MAX) return Invalid("the file's name is longer than 255 bytes");
  if (name.empty() || name == "." || name == ".." || name.contains('/') || name.contains('\0')) {
    return Invalid(Quoted(name) + " is not a file's name; give one without any directory");
  }
  return {};
}

Result<NewFile> FileStore::Begin(std::string name) const {
  TRY(CheckFileName(name));
  std::unique_ptr<Blobs::Draft> draft = TRY(blobs_.Create(NewId("file_")));
  return NewFile{.name = std::move(name), .draft = std::move(draft)};
}

Result<> FileStore::Keep(const std::string& project, std::span<const NewFile> files,
                         const std::function<Result<>()>& also) const {
  const auto insert = [&]() -> Result<> {
    const WallTime now = Now();
    for (const NewFile& file : files) {
      TRY(database_.Execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)",
                            {file.draft->name(), project, file.name, file.draft->size(), now,
                             ExpiryAfter(now, expiry_)}));
    }
    return also ? also() : Result<>();
  };
  std::vector<const Blobs::Draft*> drafts;
  for (const NewFile& file : files) drafts.push_back(file.draft.get());
  return blobs_.Commit(drafts, [&] { return database_.Transact(insert); });
}

Result<StoredFile> FileStore::Find(const std::string& project, const std::string& id) const {
  const SqlRows rows = TRY(
      database_.Query(std::string(kSelect) + " AND id = ?", {project, NowForExpiry(expiry_), id}));
  if (!rows.empty()) return FileOf(rows[0]);
  return Fail("there is no file " + Quoted(id) + "; it may have expired (files.expiry_seconds)",
              ErrorKind::kNotFound);
}

Result<> FileStore::Delete(const std::string& project, const std::string& id) const {
  TRY(Find(project, id));
  return Remove({SqlRow{{id}}});
}

Result<std::vector<StoredFile>> FileStore::List(const std::string& project,
                                                const PageRequest& page) const {
  const SqlRows rows =
      TRY(database_.Query(std::string(kSelect) + " AND id < ? ORDER BY id DESC LIMIT ?",
                          {project, NowForExpiry(expiry_), page.before, page.limit + 1}));
  std::vector<StoredFile> files;
  for (const SqlRow& row : rows) files.push_back(FileOf(row));
  return files;
}

// The bytes go first: on a full disk, that makes the room which deleting the records needs.
Result<> FileStore::Remove(const SqlRows& ids) const {
  for (const SqlRow& id : ids) TRY(blobs_.Remove(id[0]));
  return database_.Transact([&]() -> Result<> {
    for (const SqlRow& id : ids) TRY(database_.Execute("DELETE FROM files WHERE id = ?", {id[0]}));
    return {};
  });
}

Result<bool> FileStore::IsRecorded(const std::string& id) const {
  return !TRY(database_.Query("SELECT 1 FROM files WHERE id = ?", {id})).empty();
}

Result<> FileStore::Recover() const {
  return blobs_.Recover(std::bind_front(&FileStore::IsRecorded, this));
}

Result<> FileStore::RemoveExpired() const {
  for (;;) {
    const SqlRows ids = TRY(database_.Query("SELECT id FROM files WHERE expires_at <= ? LIMIT 1000",
                                            {NowForExpiry(expiry_)}));
    if (ids.empty()) return blobs_.Sweep(std::bind_front(&FileStore::IsRecorded, this));
    TRY(Remove(ids));
  }
}

}  // namespace sandlot
