// Writes a tar archive, front to back.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/files.h"

struct archive;

namespace sandlot {

// Calls `visit` for each directory, file and link beneath `root` on its file system, parents first,
// with a path that is relative to it.
using TreeVisitor = std::function<Result<>(const std::string& path, const struct stat& status)>;
Result<> WalkTree(const std::string& root, const TreeVisitor& visit);

class TarWriter {
 public:
  explicit TarWriter(ByteSink sink);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // Adds what WalkTree found beneath `root`. What the caller owns goes to root.
  Result<> Add(const std::string& root, const std::string& path, const struct stat& status);
  Result<> AddTree(const std::string& root);

  // `write` must give its sink exactly `size` bytes.
  Result<> AddFile(const std::string& path, std::uint64_t size,
                   const std::function<Result<>(const ByteSink&)>& write);

  // `content` is a file's bytes or a link's target.
  Result<> AddEntry(const std::string& path, mode_t mode, std::string_view content = {},
                    uid_t owner = 0);

  Result<> Close();

 private:
  Result<> WriteHeader(const std::string& path, const struct stat& status, const std::string& link);
  Result<> WriteData(std::string_view bytes);
  std::unexpected<Error> Failure() const;

  ByteSink sink_;
  Result<> sunk_;
  archive* archive_;
  std::map<ino_t, std::string> first_names_;
};

}  // namespace sandlot
