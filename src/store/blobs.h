// Bytes by name, in a directory or a bucket. A blob never changes. Any thread may call, and only
// drafts, which are always local, are quick enough for the event loop.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

class Blobs {
 public:
  // A blob that is being written. Nothing remains of one that is not committed.
  class Draft {
   public:
    Draft(const Blobs& blobs, std::string name, UniqueFd file)
        : blobs_(blobs), name_(std::move(name)), file_(std::move(file)) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    Result<> Write(std::string_view bytes);

    // What has been written, from its start.
    Result<UniqueFd> Reopen() const;

    // After the last write, so that many drafts need not hold many descriptors.
    void Close() { file_ = {}; }

    const std::string& name() const { return name_; }
    std::uint64_t size() const { return size_; }

   private:
    const Blobs& blobs_;
    std::string name_;
    UniqueFd file_;
    std::uint64_t size_ = 0;
  };

  using IsRecorded = std::function<Result<bool>(const std::string& name)>;
  using Opener = std::function<Result<UniqueFd>(const std::string& name)>;

  explicit Blobs(UniqueFd drafts) : drafts_(std::move(drafts)) {}
  virtual ~Blobs() = default;

  Result<std::unique_ptr<Draft>> Create(const std::string& name) const;

  // Stores the drafts, then has `record` note them; they are withdrawn if it has failed to.
  Result<> Commit(std::span<const Draft* const> drafts,
                  const std::function<Result<>()>& record) const;

  // Fails with kNotFound if there is none.
  virtual Result<UniqueFd> Read(const std::string& name) const = 0;
  virtual Result<> Remove(const std::string& name) const = 0;

  // Fetches them for the event loop, which may then open one at a time and read as much as it has.
  virtual Result<Opener> Gather(const std::vector<std::string>& names) const = 0;

  // Those that are committed, and have not been set aside.
  virtual Result<std::vector<std::string>> List() const = 0;
  virtual Result<> SetAside(const std::string& name) const = 0;

  // Each removes what a crash left half committed: ours at start-up, and other replicas' later.
  virtual Result<> Recover(const IsRecorded& is_recorded) const;
  virtual Result<> Sweep(const IsRecorded& /*is_recorded*/) const { return {}; }

 protected:
  int drafts() const { return drafts_.get(); }
  static Result<std::vector<std::string>> NamesIn(int directory);

 private:
  // Until it is settled, a blob is known to be in doubt.
  virtual Result<> Publish(std::span<const Draft* const> drafts) const = 0;
  virtual void Settle(const std::string& /*name*/) const {}

  UniqueFd drafts_;
};

class Bucket;

// Each gives the directory to `owner`, who need not be able to reach it by its path. With a bucket,
// it holds only drafts, and blobs are beneath its last name.
Result<std::unique_ptr<Blobs>> OpenBlobs(const std::string& directory, uid_t owner);
Result<std::unique_ptr<Blobs>> OpenBlobs(const std::string& directory, uid_t owner,
                                         std::shared_ptr<Bucket> bucket);

// For those two.
Result<UniqueFd> OpenOwnDirectory(const std::string& path, uid_t owner, int parent);

}  // namespace sandlot
