// Where archives are unpacked: so deep in a temporary directory that even an unpacker that followed
// every link and ".." of theirs would stay inside that.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace sandlot::fuzz {

class Nest {
 public:
  struct Entry {
    mode_t type = S_IFREG;
    std::string path;
    std::string link;
    bool is_hard_link = false;
  };

  static const Nest& Get();
  Nest(const Nest&) = delete;
  Nest& operator=(const Nest&) = delete;
  ~Nest();

  // A line is a kind (f, d, p, l, or h for a hard link), a path and a link's target. Each letter of
  // those is one name, "^" is "..", and a first "/" is the absolute path of the top's parent.
  std::vector<Entry> EntriesOf(std::string_view script) const;

  // Calls `unpack` in an empty directory, the top, and requires that nothing around that changes.
  void Within(const std::function<void()>& unpack) const;

 private:
  Nest();
  std::string PathOf(std::string_view letters) const;
  std::string Survey() const;

  std::filesystem::path root_;
  std::filesystem::path parent_;
};

}  // namespace sandlot::fuzz
