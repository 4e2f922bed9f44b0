// What a run left in its working directory, as its sandbox told it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/run.h"

namespace sandlot {

class WorkFiles {
 public:
  // With no store, files are ignored. `inputs` and `limits` must outlive this.
  WorkFiles(const FileStore* store, const std::vector<PlacedFile>& inputs, const RunLimits& limits)
      : store_(store), inputs_(inputs), limits_(limits) {}

  Result<> Add(const WorkEntry& entry);
  Result<> Write(std::string_view bytes);

  // Turns the path that an output holds into a file reference, or says why it cannot.
  Checked Claim(const Json& path);

  // The files that no output has claimed, or why one of them cannot be kept.
  std::expected<std::vector<PlacedFile>, std::string> Others() const;

  const std::vector<PlacedFile>& claimed() const { return claimed_; }
  std::vector<NewFile> TakeNew() { return std::move(new_files_); }

 private:
  struct Entry {
    FrameKind kind = FrameKind::kFile;
    StoredFile file;
    bool is_claimed = false;
  };

  std::string TooLarge(const std::string& path, const Entry& entry) const;

  const FileStore* store_;
  const std::vector<PlacedFile>& inputs_;
  const RunLimits& limits_;
  std::map<std::string, Entry> entries_;
  std::vector<PlacedFile> claimed_;
  std::vector<NewFile> new_files_;
  Blobs::Draft* writing_ = nullptr;
};

}  // namespace sandlot
