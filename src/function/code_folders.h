// Zips, unpacked where sandboxes can mount them. It is a cache: a folder is made when it is first
// needed, and the least used go when there are too many. Any thread may call.
#pragma once

#include <map>
#include <mutex>

#include "backend/run_backend.h"

namespace sandlot {

class CodeFolders {
 public:
  using Folder = std::shared_ptr<const CodeFolder>;

  // `directory` is borrowed, and is emptied by the first call that blocks.
  CodeFolders(int directory, MiB most) : directory_(directory), most_(most) {}

  Folder Find(const std::string& key);  // Null if it is not unpacked.

  // These two block. A zip that is damaged, too large, or reaches outside itself is refused whole.
  Result<Folder> Unpack(const std::string& key, int zip);
  void Forget(const std::string& key);

 private:
  struct Entry {
    Folder folder;
    std::uint64_t bytes = 0;
    Clock::time_point used_at;
    bool is_wanted = true;
  };

  void Remove(const std::string& name) const;
  void Trim();

  int directory_;
  MiB most_;
  std::once_flag emptied_;
  std::mutex mutex_;
  std::multimap<std::string, Entry> entries_;  // Two threads may unpack the same.
};

}  // namespace sandlot
