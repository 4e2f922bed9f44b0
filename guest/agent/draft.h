// A file that is being written. It has no name until it is whole and on disk, so a reader sees the
// old content or the new, and a write that is cut short leaves nothing.
#pragma once

#include "agent/volume.h"

namespace sandlot::agent {

class Draft {
 public:
  // With `keep_both`, a name that is taken becomes a-1.txt and so on. Without, it is replaced,
  // through links, and keeps its mode and owner.
  static Result<Draft> Begin(const std::string& path, bool keep_both);

  Result<> SetMode(mode_t mode) const;
  Result<> Write(std::string_view bytes);
  Result<Json> Commit() const;  // Describes the file.

 private:
  // Outside the volume, a file system may not have files without names.
  struct Placeholder {
    ~Placeholder() { ::unlinkat(parent.get(), name.c_str(), 0); }
    UniqueFd parent;
    std::string name;
  };

  Result<> OpenNew();
  Result<std::string> LinkUnderFreeName() const;

  std::string path_;
  bool keep_both_ = false;
  Entry entry_;
  UniqueFd file_;
  std::unique_ptr<Placeholder> placeholder_;
  off_t size_ = 0;
  off_t flushing_from_ = 0;
};

}  // namespace sandlot::agent
