#include "base/files.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "base/text.h"

namespace sandlot {

Result<> WriteAll(int fd, std::string_view content, std::string_view name) {
  while (!content.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(::write(fd, content.data(), content.size()));
    if (size < 0) return SystemError("write", name);
    content.remove_prefix(size);
  }
  return {};
}

Result<UniqueFd> Open(const std::string& path, int flags, int directory) {
  UniqueFd file(::openat(directory, path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return SystemError("open", path);
  return file;
}

Result<> ReadPieces(int fd, std::string_view name, const ByteSink& take) {
  for (std::array<char, 65536> buffer;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (size < 0) return SystemError("read", name);
    if (size == 0) return {};
    TRY(take(std::string_view(buffer.data(), size)));
  }
}

Result<std::string> ReadAll(int fd, std::string_view name) {
  std::string content;
  TRY(ReadPieces(fd, name, [&content](std::string_view piece) {
    content += piece;
    return Result<>();
  }));
  return content;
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

Result<Pipe> MakePipe() {
  std::array ends{-1, -1};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("make a pipe");
  return Pipe{.read = UniqueFd(ends[0]), .write = UniqueFd(ends[1])};
}

Result<std::string> ReadTextFile(const std::string& path) {
  const std::string bytes = TRY(ReadFile(path));
  if (!IsUtf8(bytes)) return Fail(path + " is not UTF-8 text; save it as UTF-8");
  return std::string(WithoutByteOrderMark(bytes));
}

Result<std::string> ReadOrCreateFile(const std::string& path, std::string_view content) {
  const UniqueFd directory = TRY(LockDirectory(std::filesystem::absolute(path).parent_path()));
  if (Exists(path)) return ReadTextFile(path);
  const std::string draft = path + ".new";
  ::unlink(draft.c_str());
  TRY(CreateFile(draft, content, 0600));
  const UniqueFd file = TRY(Open(draft, O_RDONLY));
  if (::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0 ||
      ::fsync(directory.get()) != 0) {
    return SystemError("save", path);
  }
  return std::string(content);
}

Result<> CreateDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return {};
  errno = error.value();
  return SystemError("create", path);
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
