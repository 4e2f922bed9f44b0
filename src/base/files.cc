#include "base/files.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

namespace sandlot {
namespace {

Result<> WriteAll(int fd, std::string_view content, std::string_view name) {
  while (!content.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(::write(fd, content.data(), content.size()));
    if (size < 0) return SystemError("write", name);
    content.remove_prefix(size);
  }
  return {};
}

}  // namespace

Result<UniqueFd> Open(const std::string& path, int flags, int directory) {
  UniqueFd file(::openat(directory, path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return SystemError("open", path);
  return file;
}

Result<std::string> ReadAll(int fd, std::string_view name) {
  std::string content;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (size < 0) return SystemError("read", name);
    if (size == 0) return content;
    content.append(buffer.data(), size);
  }
}

Result<std::string> ReadFile(const std::string& path, int directory) {
  const UniqueFd file = TRY(Open(path, O_RDONLY, directory));
  return ReadAll(file.get(), path);
}

Result<> WriteFile(const std::string& path, std::string_view content, int directory) {
  const UniqueFd file = TRY(Open(path, O_WRONLY, directory));
  return WriteAll(file.get(), content, path);
}

Result<> CreateFile(const std::string& path, std::string_view content, mode_t mode) {
  const UniqueFd file = TRY(Open(path, O_WRONLY | O_CREAT | O_EXCL));
  if (::fchmod(file.get(), mode) != 0) return SystemError("set the mode of", path);
  return WriteAll(file.get(), content, path);
}

Result<> CreateDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Fail("cannot create " + path + ": " + error.message());
  return {};
}

bool Exists(const std::string& path, int directory) {
  return ::faccessat(directory, path.c_str(), F_OK, 0) == 0;
}

Result<UniqueFd> LockDirectory(const std::string& path) {
  UniqueFd directory = TRY(Open(path, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(::flock(directory.get(), LOCK_EX)) != 0) return SystemError("lock", path);
  return directory;
}

}  // namespace sandlot
