// Bytes by name, in a directory. A blob never changes. Any thread may call.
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

  // Gives the directory to `owner`, who need not be able to reach it by its path.
  static Result<Blobs> Open(const std::string& directory, uid_t owner);

  Result<std::unique_ptr<Draft>> Create(const std::string& name) const;

  // Puts the drafts on disk, then has `record` note them; they are withdrawn if it fails.
  Result<> Commit(std::span<const Draft* const> drafts,
                  const std::function<Result<>()>& record) const;

  // Fails with kNotFound if there is none.
  Result<UniqueFd> Read(const std::string& name) const;
  Result<> Remove(const std::string& name) const;

  // Those that are committed. One that is set aside moves to the directory `orphans`.
  Result<std::vector<std::string>> List() const;
  Result<> SetAside(const std::string& name) const;

  // At start-up: removes what a crash left half committed.
  Result<> Recover(const std::function<Result<bool>(const std::string&)>& is_recorded) const;

 private:
  UniqueFd directory_;
  UniqueFd drafts_;
};

}  // namespace sandlot
