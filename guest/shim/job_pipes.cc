#include "shim/job_pipes.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "base/unique_fd.h"
#include "channel/job.h"

namespace sandlot::shim {
namespace {

JobHeader header;
std::array<char, 64> work_directory;
std::map<std::string, struct stat>* inputs = nullptr;  // By path, as they were when they came.

// If a pipe breaks, the daemon has lost interest.
void Read(void* into, std::size_t size) {
  for (char* at = static_cast<char*>(into); size > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(kJobFd, at, size));
    if (count <= 0) ::_exit(1);
    at += count;
    size -= count;
  }
}

std::string ReadText(std::size_t size) {
  std::string text(size, '\0');
  Read(text.data(), size);
  return text;
}

void Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(kResultFd, bytes.data(), bytes.size()));
    if (count <= 0) ::_exit(1);
    bytes.remove_prefix(count);
  }
}

[[noreturn]] void ReportNoRoom() {
  Finish(R"({"error":{"kind":"disk","message":"the input files do not fit"}})");
}

UniqueFd ReceiveBytes(const std::string& path, std::uint64_t size, mode_t mode) {
  UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) ReportNoRoom();
  for (ssize_t count = 0; size > 0; size -= count) {
    count = ::splice(kJobFd, nullptr, file.get(), nullptr, size, 0);
    if (count <= 0) ReportNoRoom();
  }
  return file;
}

void ReceiveCode(const Frame& frame, const std::string& path) {
  if (frame.kind == FrameKind::kCodeDirectory) {
    if (::mkdir(path.c_str(), 0755) != 0) ReportNoRoom();
  } else if (frame.kind == FrameKind::kCodeLink) {
    if (::symlink(ReadText(frame.size).c_str(), path.c_str()) != 0) ReportNoRoom();
  } else {
    ReceiveBytes(path, frame.size, frame.kind == FrameKind::kCodeProgram ? 0555 : 0444);
  }
}

void ReceiveFile() {
  Frame frame;
  Read(&frame, sizeof frame);
  const std::string path = ReadText(frame.path_bytes);
  if (frame.kind != FrameKind::kFile)
    return ReceiveCode(frame, std::string(kCodeFolder) + "/" + path);
  ::mkdir(path.substr(0, path.find('/')).c_str(), 0755);
  const UniqueFd file = ReceiveBytes(path, frame.size, 0644);
  // File times are coarse. Set back a little, this one is sure to change with any write.
  struct stat& status = (*inputs)[path];
  ::fstat(file.get(), &status);
  --status.st_mtim.tv_sec;
  const std::array times{status.st_mtim, status.st_mtim};
  ::futimens(file.get(), times.data());
}

FrameKind KindOf(const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return FrameKind::kDirectory;
  if (S_ISLNK(status.st_mode)) return FrameKind::kLink;
  if (!S_ISREG(status.st_mode)) return FrameKind::kSpecial;
  if (inputs != nullptr && inputs->contains(path)) {
    const struct stat& given = (*inputs)[path];
    if (given.st_ino == status.st_ino && given.st_size == status.st_size &&
        std::memcmp(&given.st_mtim, &status.st_mtim, sizeof status.st_mtim) == 0) {
      return FrameKind::kUnchangedInput;
    }
  }
  return std::cmp_greater(status.st_size, header.max_file_bytes) ? FrameKind::kFileTooLarge
                                                                 : FrameKind::kFile;
}

void SendBytes(int file, std::uint64_t size) {
  for (ssize_t count = 1; size > 0 && count > 0; size -= std::max<ssize_t>(count, 0)) {
    count = TEMP_FAILURE_RETRY(::sendfile(kResultFd, file, nullptr, size));
  }
  if (size > 0) ::_exit(1);  // Something is still changing the file.
}

int SendEntry(const char* full_path, const struct stat* status, int type, FTW* place) {
  if (place->level == 0 || type == FTW_NS) return 0;
  const std::string path = full_path + std::strlen(work_directory.data()) + 1;
  Frame frame{.kind = KindOf(path, *status),
              .path_bytes = static_cast<std::uint16_t>(path.size()),
              .size = static_cast<std::uint64_t>(status->st_size)};
  UniqueFd file;
  if (frame.kind == FrameKind::kFile) {
    if ((status->st_mode & S_IRUSR) == 0) ::chmod(full_path, S_IRUSR);
    file = UniqueFd(::open(full_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) frame.kind = FrameKind::kSpecial;
  }
  Write(std::string(reinterpret_cast<const char*>(&frame), sizeof frame) + path);
  if (file) SendBytes(file.get(), frame.size);
  return 0;
}

// With basic isolation memory is polled, and this bounds what a process can take between two looks.
// It also counts what is mapped and never touched, hence the room.
void BoundAllocations() {
  const rlim_t bytes = (2 * header.memory_bytes) + (1UL << 30U);
  const rlimit data{bytes, bytes};
  if (::setrlimit(RLIMIT_DATA, &data) != 0) ::_exit(1);
}

}  // namespace

std::uint64_t JobMemoryBytes() { return header.memory_bytes; }

bool HasWorkFiles() {
  constexpr off_t kEmptySize = 40;  // tmpfs counts 20 bytes for each name, "." and ".." included.
  struct stat status{};
  return ::stat(work_directory.data(), &status) == 0 && status.st_size != kEmptySize;
}

std::string ReadJob() {
  if (::getcwd(work_directory.data(), work_directory.size()) == nullptr) ::_exit(1);
  Read(&header, sizeof header);
  if (std::strcmp(work_directory.data(), kWorkDirectory) != 0) BoundAllocations();
  std::string json = ReadText(header.json_bytes);
  if (header.file_count > 0) inputs = new std::map<std::string, struct stat>;
  for (std::uint32_t i = 0; i < header.file_count; ++i) ReceiveFile();
  ::close(kJobFd);
  return json;
}

void Finish(std::string_view result) {
  Write(result);
  constexpr int kOpenDirectories = 8;
  if (result.starts_with(R"({"outputs")") && HasWorkFiles()) {
    ::nftw(work_directory.data(), SendEntry, kOpenDirectories, FTW_PHYS);
  }
  ::_exit(0);
}

}  // namespace sandlot::shim
