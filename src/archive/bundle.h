// Files that a user has bundled: a zip from any system, or an archive of ours. All that is wrong
// with one is found before any of it is used.
#pragma once

#include <sys/types.h>

#include <vector>

#include "archive/format.h"

namespace sandlot {

struct BundleItem {
  std::string path;  // Clean, and UTF-8 for a zip.
  mode_t mode = 0;   // A file, a directory or a link.
  std::int64_t modified = 0;
  std::uint64_t size = 0;
  std::string link;
  bool is_hard_link = false;
};

struct BundleOptions {
  std::string encoding;  // Of a zip's names, if they are not UTF-8. By default GB18030.
  std::uint64_t most_entries = UINT64_MAX;
  std::uint64_t most_bytes = UINT64_MAX;
  std::string setting;  // That the last comes from.
};

bool IsZip(int file);

class Bundle {
 public:
  // `file` is borrowed, and must be seekable. What macOS adds to zips is left out.
  static Result<Bundle> Open(int file, BundleOptions options);

  const std::vector<BundleItem>& items() const { return items_; }

  // Goes through the items again. `visit` may call `read`, once, for a file's bytes.
  using Content = std::function<Result<>(const ByteSink&)>;
  using Visitor = std::function<Result<>(const BundleItem&, const Content& read)>;
  Result<> Visit(const Visitor& visit) const;

 private:
  Result<> List();

  int file_ = -1;
  BundleOptions options_;
  std::string charset_ = "UTF-8";
  std::vector<BundleItem> items_;
};

// The file's bytes must follow.
Result<> AddItem(ArchiveWriter& writer, const BundleItem& item);

}  // namespace sandlot
