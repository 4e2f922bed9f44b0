#include <fcntl.h>

#include <map>
#include <set>

#include "base/descriptors.h"
#include "base/expiry_clock.h"
#include "store/blobs.h"
#include "store/bucket.h"

namespace sandlot {
namespace {

// Longer than any upload.
constexpr Seconds kLongestDoubt{86400};

// An empty object in drafts/ marks a blob that may have no record, and one in orphans/ a blob that
// has been set aside.
class BucketBlobs final : public Blobs {
 public:
  BucketBlobs(UniqueFd drafts, std::shared_ptr<Bucket> bucket, std::string folder)
      : Blobs(std::move(drafts)), bucket_(std::move(bucket)), folder_(std::move(folder)) {}

  Result<UniqueFd> Read(const std::string& name) const override {
    UniqueFd file = TRY(Open(".", O_RDWR | O_TMPFILE, drafts()));
    TRY(Append(name, file));
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
  }

  Result<> Remove(const std::string& name) const override {
    return bucket_->Remove(folder_ + name);
  }

  // In one file, so that many need only one descriptor.
  Result<Opener> Gather(const std::vector<std::string>& names) const override {
    const auto file = std::make_shared<UniqueFd>(TRY(Open(".", O_RDWR | O_TMPFILE, drafts())));
    std::map<std::string, off_t> starts;
    for (const std::string& name : names) {
      if (starts.emplace(name, ::lseek(file->get(), 0, SEEK_END)).second) TRY(Append(name, *file));
    }
    return [file, starts](const std::string& name) -> Result<UniqueFd> {
      UniqueFd copy = Duplicate(*file);
      if (::lseek(copy.get(), starts.at(name), SEEK_SET) < 0) return SystemError("open", name);
      return copy;
    };
  }

  // Marks are read last: one is made before its blob, and goes only after the record has come.
  Result<std::vector<std::string>> List() const override {
    std::set<std::string> names;
    for (const std::string place : {"", "drafts/", "orphans/"}) {
      const std::vector<Bucket::Entry> entries = TRY(bucket_->List(folder_ + place));
      for (const Bucket::Entry& entry : entries)
        place.empty() ? void(names.insert(entry.name)) : void(names.erase(entry.name));
    }
    return std::vector(names.begin(), names.end());
  }

  Result<> SetAside(const std::string& name) const override {
    return bucket_->Put(folder_ + "orphans/" + name, "");
  }

  Result<> Sweep(const IsRecorded& is_recorded) const override {
    const std::vector<Bucket::Entry> marks = TRY(bucket_->List(folder_ + "drafts/"));
    for (const auto& [name, since] : marks) {
      if (NowForExpiry(kLongestDoubt) < Later(since, kLongestDoubt)) continue;
      TRY(bucket_->AbortUploads(folder_ + name));
      if (!TRY(is_recorded(name))) TRY(Remove(name));
      Settle(name);
    }
    return {};
  }

 private:
  Result<> Append(const std::string& name, const UniqueFd& file) const {
    const Result<> fetched = bucket_->Download(folder_ + name, file.get());
    return Is(fetched, ErrorKind::kNotFound)
               ? Fail(name + " has been deleted", ErrorKind::kNotFound)
               : fetched;
  }

  Result<> Publish(std::span<const Draft* const> whole) const override {
    for (const Draft* draft : whole) {
      const UniqueFd file = TRY(draft->Reopen());
      TRY(bucket_->Put(folder_ + "drafts/" + draft->name(), ""));
      TRY(bucket_->Upload(folder_ + draft->name(), file.get(), draft->size()));
    }
    return {};
  }

  void Settle(const std::string& name) const override {
    std::ignore = bucket_->Remove(folder_ + "drafts/" + name);
  }

  std::shared_ptr<Bucket> bucket_;
  std::string folder_;
};

}  // namespace

Result<std::unique_ptr<Blobs>> OpenBlobs(const std::string& directory, uid_t owner,
                                         std::shared_ptr<Bucket> bucket) {
  const UniqueFd top = TRY(OpenOwnDirectory(directory, owner, AT_FDCWD));
  return std::make_unique<BucketBlobs>(TRY(OpenOwnDirectory("drafts", owner, top.get())),
                                       std::move(bucket),
                                       directory.substr(directory.rfind('/') + 1) + "/");
}

}  // namespace sandlot
