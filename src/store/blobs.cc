#include "store/blobs.h"

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/files.h"

namespace sandlot {
namespace {

constexpr std::string_view kWhat = "a file in server.data_dir";

Result<UniqueFd> OpenOwnDirectory(const std::string& path, uid_t owner, int parent) {
  if (::mkdirat(parent, path.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError("create", path);
  }
  // Its parent may belong to the daemon's user, who must not be able to steer root elsewhere.
  UniqueFd directory =
      TRY(Open(path, O_RDONLY | O_DIRECTORY | (parent == AT_FDCWD ? 0 : O_NOFOLLOW), parent));
  if (::fchown(directory.get(), owner, -1) != 0) return SystemError("hand over", path);
  return directory;
}

}  // namespace

Blobs::Draft::~Draft() { ::unlinkat(blobs_.drafts_.get(), name_.c_str(), 0); }

Result<> Blobs::Draft::Write(std::string_view bytes) {
  constexpr unsigned kFlushBits = 23;
  const std::uint64_t before = std::exchange(size_, size_ + bytes.size());
  TRY(WriteAll(file_.get(), bytes, kWhat));
  // The disk works while the rest arrives, and leaves little for the end.
  if (before >> kFlushBits != size_ >> kFlushBits)
    ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  return {};
}

Result<UniqueFd> Blobs::Draft::Reopen() const {
  return sandlot::Open(name_, O_RDONLY, blobs_.drafts_.get());
}

Result<Blobs> Blobs::Open(const std::string& directory, uid_t owner) {
  Blobs blobs;
  blobs.directory_ = TRY(OpenOwnDirectory(directory, owner, AT_FDCWD));
  blobs.drafts_ = TRY(OpenOwnDirectory("drafts", owner, blobs.directory_.get()));
  return blobs;
}

Result<std::unique_ptr<Blobs::Draft>> Blobs::Create(const std::string& name) const {
  UniqueFd file(::openat(drafts_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0));
  // The directory keeps others out, and a later daemon may run as another user.
  if (!file || ::fchmod(file.get(), 0644) != 0) return SystemError("create", kWhat);
  return std::make_unique<Draft>(*this, name, std::move(file));
}

// A draft keeps its first name until it is recorded, which is how Recover finds it.
Result<> Blobs::Commit(std::span<const Draft* const> drafts,
                       const std::function<Result<>()>& record) const {
  const auto publish = [&]() -> Result<> {
    for (const Draft* draft : drafts) {
      const char* name = draft->name().c_str();
      const UniqueFd file = TRY(sandlot::Open(name, O_RDONLY, drafts_.get()));
      if (::fsync(file.get()) != 0 ||
          ::linkat(drafts_.get(), name, directory_.get(), name, 0) != 0) {
        return SystemError("save", kWhat);
      }
    }
    if (!drafts.empty() && ::fsync(directory_.get()) != 0) return SystemError("save", kWhat);
    return record();
  };
  Result<> outcome = publish();
  if (!outcome) {
    for (const Draft* draft : drafts) std::ignore = Remove(draft->name());
  }
  return outcome;
}

Result<UniqueFd> Blobs::Read(const std::string& name) const {
  UniqueFd file(::openat(directory_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!file && errno == ENOENT) return Fail(name + " has been deleted", ErrorKind::kNotFound);
  if (!file) return SystemError("open", name);
  return file;
}

Result<> Blobs::Remove(const std::string& name) const {
  if (::unlinkat(directory_.get(), name.c_str(), 0) != 0 && errno != ENOENT) {
    return SystemError("remove", name);
  }
  return {};
}

Result<std::vector<std::string>> Blobs::List() const {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(
           "/proc/self/fd/" + std::to_string(directory_.get()), error)) {
    std::string name = entry.path().filename();
    if (name != "drafts" && name != "orphans" && !Exists(name, drafts_.get()))
      names.push_back(std::move(name));
  }
  if (error) return Fail("cannot list stored files: " + error.message());
  return names;
}

Result<> Blobs::SetAside(const std::string& name) const {
  ::mkdirat(directory_.get(), "orphans", 0700);
  const std::string aside = "orphans/" + name;
  if (::renameat(directory_.get(), name.c_str(), directory_.get(), aside.c_str()) == 0 ||
      !Exists(name, directory_.get()))
    return {};
  return SystemError("set aside", name);
}

Result<> Blobs::Recover(const std::function<Result<bool>(const std::string&)>& is_recorded) const {
  std::error_code error;
  const std::string path = "/proc/self/fd/" + std::to_string(drafts_.get());
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    if (!TRY(is_recorded(name))) TRY(Remove(name));
    ::unlinkat(drafts_.get(), name.c_str(), 0);
  }
  if (error) return Fail("cannot list unfinished files: " + error.message());
  return {};
}

}  // namespace sandlot
