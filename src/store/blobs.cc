#include "store/blobs.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"

namespace sandlot {
namespace {

constexpr std::string_view kWhat = "a file in server.data_dir";

}  // namespace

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

Result<std::unique_ptr<Blobs::Draft>> Blobs::Create(const std::string& name) const {
  UniqueFd file(::openat(drafts_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0));
  // The directory keeps others out, and a later daemon may run as another user.
  if (!file || ::fchmod(file.get(), 0644) != 0) return SystemError("create", kWhat);
  return std::make_unique<Draft>(*this, name, std::move(file));
}

Result<> Blobs::Commit(std::span<const Draft* const> drafts,
                       const std::function<Result<>()>& record) const {
  Result<> outcome = Publish(drafts);
  if (outcome) outcome = record();
  // A database that went away may have taken the record all the same. Sweep finds that out.
  if (Is(outcome, ErrorKind::kUnavailable)) return outcome;
  for (const Draft* draft : drafts) {
    if (outcome || Remove(draft->name())) Settle(draft->name());
  }
  return outcome;
}

Result<std::vector<std::string>> Blobs::NamesIn(int directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd/" + std::to_string(directory), error))
    names.push_back(entry.path().filename());
  if (error) return Fail("cannot list stored files: " + error.message());
  return names;
}

Result<> Blobs::Recover(const IsRecorded& /*is_recorded*/) const {
  const std::vector<std::string> names = TRY(NamesIn(drafts()));
  for (const std::string& name : names) ::unlinkat(drafts(), name.c_str(), 0);
  return {};
}

}  // namespace sandlot
