#include "backup/disk_copy.h"

#include <sys/stat.h>

#include "archive/tree.h"
#include "backup/guest_tree.h"
#include "jail/backup_hold.h"
#include "jail/disk_freezer.h"
#include "jail/workspace_disk.h"

namespace sandlot {
namespace {

// Nothing starts on the disk meanwhile, so each of its users can spoil only one.
constexpr int kMostAttempts = 50;

std::unexpected<Error> Disturbed() {
  return Fail("it kept changing while it was copied", ErrorKind::kConflict);
}

template <class T>
Result<T> AsFaultOfTheDisk(Result<T> result) {
  if (!result) result.error().kind = ErrorKind::kWorkspaceFailed;
  return result;
}

class DiskCopy {
 public:
  DiskCopy(const std::string& directory, const std::string& name, UniqueFd folder,
           Progress& progress)
      : folder_(std::move(folder)),
        disk_("/proc/self/fd/" + std::to_string(folder_.get())),  // It may be moved meanwhile.
        freeze_(directory, name),
        section_("workspaces/" + name),
        progress_(progress) {}

  Result<> AddTo(BackupWriter& writer) {
    UniqueFd turn = TRY(LockDirectory(disk_.folder()));  // No workspace can mount it now.
    const bool is_image = disk_.is_image();
    const UniqueFd content = TRY(AsFaultOfTheDisk(
        Open(is_image ? "disk.ext4" : "disk", O_RDONLY | O_NOFOLLOW, folder_.get())));
    disk_.Flush();  // Little is then left to flush during the freeze.
    const auto pack = is_image ? &DiskCopy::PackImage : &DiskCopy::PackDirectory;
    Result<> copied = Disturbed();
    for (int attempt = 0; attempt < kMostAttempts && Is(copied, ErrorKind::kConflict); ++attempt) {
      TRY(freeze_.Begin());
      copied = writer.Add(is_image ? section_ : section_ + "/disk",
                          std::bind_front(pack, this, content.get()));
    }
    freeze_.End();
    turn = {};
    if (!copied || is_image) return copied;
    Result<> verified = VerifyGuestTree(content.get(), writer.ReadLast());
    if (!verified) TRY(writer.WithdrawLast());
    return verified;
  }

 private:
  Result<> Pass(const ByteSink& sink, std::string_view piece) {
    progress_.Add(piece.size());
    return freeze_.KeepUp() ? sink(piece) : Disturbed();
  }

  Result<> PackDirectory(int tree, const ByteSink& sink) {
    const Result<> packed = PackGuestTree(tree, std::bind_front(&DiskCopy::Pass, this, sink));
    return freeze_.HasHeld() ? packed : Disturbed();
  }

  // The kernel may write to it even so, as when it discards freed blocks or a process is killed.
  Result<> PackImage(int image, const ByteSink& sink) {
    disk_.Flush();
    const auto last_write = [image] {
      struct stat status{};
      ::fstat(image, &status);
      return std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    };
    const auto first = last_write();
    const auto pass = [&](std::string_view piece) {
      return last_write() == first ? Pass(sink, piece) : Disturbed();
    };
    TRY(PackFiles(pass, [&](const AddFile& add) -> Result<> {
      if (const Result<UniqueFd> marker = Open("growing", O_RDONLY, folder_.get()))
        TRY(add("growing", marker->get()));
      return add("disk.ext4", image);
    }));
    return freeze_.HasHeld() && last_write() == first ? Result<>() : Disturbed();
  }

  UniqueFd folder_;
  WorkspaceDisk disk_;
  DiskFreeze freeze_;
  std::string section_;
  Progress& progress_;
};

}  // namespace

Result<> CopyDisk(const std::string& directory, const std::string& name, BackupWriter& writer,
                  Progress& progress) {
  UniqueFd folder = TRY(AsFaultOfTheDisk(OpenHeldDisk(directory, name)));
  return DiskCopy(directory, name, std::move(folder), progress).AddTo(writer);
}

}  // namespace sandlot
