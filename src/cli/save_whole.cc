#include "cli/save_whole.h"

#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "base/crypto.h"

namespace sandlot {

Result<> SaveWhole(const std::string& path, mode_t mode, const std::function<Result<>(int)>& fill) {
  std::error_code unused;
  if (std::filesystem::is_other(path, unused))
    return fill(TRY(Open(path, O_WRONLY)).get());  // Such as a pipe.
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  const std::string draft = folder / (".sandlot-" + RandomHex(8));
  // A file with no name leaves nothing if we are killed, but not every file system has those.
  UniqueFd file(::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
  const std::string nameless = file ? fmt::format("/proc/self/fd/{}", file.get()) : "";
  if (!file) file = UniqueFd(::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return SystemError("write", path);
  Result<> saved = fill(file.get());
  if (saved && !nameless.empty() &&
      ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    saved = SystemError("write", path);
  }
  if (saved && std::rename(draft.c_str(), path.c_str()) != 0) saved = SystemError("write", path);
  if (!saved) ::unlink(draft.c_str());
  return saved;
}

}  // namespace sandlot
