#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/files.h"
#include "store/blob_hold.h"
#include "store/blobs.h"

namespace sandlot {
namespace {

constexpr const char* kHeldBlobs = "removed";

// A draft keeps its first name until it is recorded, which is how Recover finds it.
class DirectoryBlobs final : public Blobs {
 public:
  DirectoryBlobs(UniqueFd directory, UniqueFd drafts)
      : Blobs(std::move(drafts)), directory_(std::move(directory)) {}

  Result<UniqueFd> Read(const std::string& name) const override {
    UniqueFd file(::openat(directory_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    if (!file && errno == ENOENT) return Fail(name + " has been deleted", ErrorKind::kNotFound);
    if (!file) return SystemError("open", name);
    return file;
  }

  Result<> Remove(const std::string& name) const override {
    const UniqueFd turn = TRY(TurnToRemove());
    const int status =
        turn ? ::unlinkat(directory_.get(), name.c_str(), 0) : MoveTo(kHeldBlobs, name);
    if (status != 0 && errno != ENOENT) return SystemError("remove", name);
    return {};
  }

  Result<> Sweep(const IsRecorded& /*is_recorded*/) const override {
    const Result<UniqueFd> held = Open(kHeldBlobs, O_RDONLY | O_DIRECTORY, directory_.get());
    const UniqueFd turn = held ? TRY(TurnToRemove()) : UniqueFd();
    if (!turn) return {};
    const std::vector<std::string> names = TRY(NamesIn(held->get()));
    for (const std::string& name : names) ::unlinkat(held->get(), name.c_str(), 0);
    ::unlinkat(directory_.get(), kHeldBlobs, AT_REMOVEDIR);
    return {};
  }

  Result<Opener> Gather(const std::vector<std::string>& /*names*/) const override {
    return std::bind_front(&Blobs::Read, this);
  }

  Result<std::vector<std::string>> List() const override {
    std::vector<std::string> names = TRY(NamesIn(directory_.get()));
    std::erase_if(names, [this](const std::string& name) {
      return name == "drafts" || name == "orphans" || name == kHeldBlobs || Exists(name, drafts());
    });
    return names;
  }

  Result<> SetAside(const std::string& name) const override {
    if (MoveTo("orphans", name) == 0 || !Exists(name, directory_.get())) return {};
    return SystemError("set aside", name);
  }

  Result<> Recover(const IsRecorded& is_recorded) const override {
    const std::vector<std::string> names = TRY(NamesIn(drafts()));
    for (const std::string& name : names) {
      if (!TRY(is_recorded(name))) TRY(Remove(name));
    }
    return Blobs::Recover(is_recorded);
  }

 private:
  // Empty while a backup holds the directory.
  Result<UniqueFd> TurnToRemove() const {
    UniqueFd turn = TRY(Open(".", O_RDONLY | O_DIRECTORY, directory_.get()));
    const bool is_held = ::flock(turn.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_held ? UniqueFd() : std::move(turn);
  }

  int MoveTo(const std::string& folder, const std::string& name) const {
    if (::mkdirat(directory_.get(), folder.c_str(), 0700) != 0 && errno != EEXIST) return -1;
    return ::renameat(directory_.get(), name.c_str(), directory_.get(),
                      (folder + "/" + name).c_str());
  }

  Result<> Publish(std::span<const Draft* const> whole) const override {
    constexpr std::string_view kObject = "a file in server.data_dir";
    for (const Draft* draft : whole) {
      const char* name = draft->name().c_str();
      const UniqueFd file = TRY(draft->Reopen());
      if (::fsync(file.get()) != 0 || ::linkat(drafts(), name, directory_.get(), name, 0) != 0)
        return SystemError("save", kObject);
    }
    if (!whole.empty() && ::fsync(directory_.get()) != 0) return SystemError("save", kObject);
    return {};
  }

  UniqueFd directory_;
};

}  // namespace

Result<BlobHold> BlobHold::Begin(const std::string& directory) {
  return BlobHold(TRY(LockDirectory(directory)));
}

Result<UniqueFd> BlobHold::Open(const std::string& name) const {
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  UniqueFd file(::openat(directory_.get(), name.c_str(), kFlags));
  if (!file && errno == ENOENT) {
    const UniqueFd held(::openat(directory_.get(), kHeldBlobs, kFlags));
    if (held) file = UniqueFd(::openat(held.get(), name.c_str(), kFlags));
  }
  if (file) return file;
  if (errno == ENOENT) return Fail("the data directory does not have it", ErrorKind::kNotFound);
  return SystemError("open", name);
}

Result<std::unique_ptr<Blobs>> OpenBlobs(const std::string& directory, uid_t owner) {
  UniqueFd top = TRY(OpenOwnDirectory(directory, owner, AT_FDCWD));
  UniqueFd drafts = TRY(OpenOwnDirectory("drafts", owner, top.get()));
  return std::make_unique<DirectoryBlobs>(std::move(top), std::move(drafts));
}

}  // namespace sandlot
