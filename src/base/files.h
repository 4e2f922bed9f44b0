// Files, by path or beneath a directory descriptor.
#pragma once

#include <fcntl.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

using ByteSink = std::function<Result<>(std::string_view)>;

// Always adds O_CLOEXEC.
Result<UniqueFd> Open(const std::string& path, int flags, int directory = AT_FDCWD);

// Each reads from the current offset to the end.
Result<> ReadPieces(int fd, std::string_view name, const ByteSink& take);
Result<std::string> ReadAll(int fd, std::string_view name);
Result<std::string> ReadFile(const std::string& path, int directory = AT_FDCWD);

// For a file that a person saved: UTF-8, with or without a byte order mark.
Result<std::string> ReadTextFile(const std::string& path);

// Returns the file's text. If there is none, it is made with `content`, for its owner alone, and
// appears whole and on disk or not at all.
Result<std::string> ReadOrCreateFile(const std::string& path, std::string_view content);

Result<> WriteAll(int fd, std::string_view content, std::string_view name);

struct Pipe {
  UniqueFd read;
  UniqueFd write;
};
Result<Pipe> MakePipe();

// Writes to a file that exists, such as a kernel setting.
Result<> WriteFile(const std::string& path, std::string_view content, int directory = AT_FDCWD);

// Makes a new file with exactly this mode, whatever the umask.
Result<> CreateFile(const std::string& path, std::string_view content, mode_t mode);

// Makes a directory and its missing parents.
Result<> CreateDirectories(const std::string& path);

bool Exists(const std::string& path, int directory = AT_FDCWD);

// Opens a directory and waits for its lock, which is held until the descriptor is closed.
Result<UniqueFd> LockDirectory(const std::string& path);

}  // namespace sandlot
