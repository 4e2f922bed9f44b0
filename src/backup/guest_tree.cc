#include "backup/guest_tree.h"

#include <poll.h>

#include "archive/tree.h"
#include "backup/backup_file.h"
#include "base/process.h"
#include "jail/confine.h"
#include "jail/identity.h"
#include "jail/syscall_policy.h"
#include "jail/workspace_disk.h"

namespace sandlot {
namespace {

// Packing takes a descriptor for each level of directories and unpacking two, so what is too deep
// to restore is too deep to pack.
constexpr std::uint64_t kFilesForPacking = 1100;
constexpr std::uint64_t kFilesForUnpacking = 4096;

constexpr std::uint32_t kOverAllFiles = CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) |
                                        CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_FSETID);

// The top holds only `root`, `volume` and `work`, so no library can be loaded from a guest's files.
Result<> ConfineTo(int directory, std::uint64_t open_files) {
  const SyscallFilter filter = TRY(CompileWalkerFilter());
  TRY(ReachAllFiles());
  if (::fchdir(directory) != 0 || ::chroot(".") != 0) return SystemError("enter a disk");
  TRY(LimitResources(open_files));
  TRY(LimitCapabilities(kOverAllFiles));
  return ApplyFilter(filter);
}

// Failing to confine it is our fault, and failing after that is the disk's.
class Walker {
 public:
  static Result<Walker> Start(int directory, std::uint64_t open_files, UniqueFd stream,
                              const std::function<Result<ArchiveTotals>(int stream)>& work) {
    Pipe confined = TRY(MakePipe());
    const auto body = [&]() -> Result<> {
      TRY(ConfineTo(directory, open_files));
      TRY(WriteAll(confined.write.get(), "yes", "a pipe"));
      confined.write = {};
      TRY(work(stream.get()));
      return {};
    };
    Child child = TRY(Child::Fork(body, {{directory, stream.get(), confined.write.get()}}));
    confined.write = {};
    if (TRY(ReadAll(confined.read.get(), "a pipe")).empty()) TRY(child.Wait());
    return Walker(std::move(child));
  }

  Result<> Wait() {
    const Result<> ended = child_.Wait();
    return ended ? ended : Fail(ended.error().message, ErrorKind::kWorkspaceFailed);
  }

 private:
  explicit Walker(Child child) : child_(std::move(child)) {}

  Child child_;
};

Result<> Feed(int directory, const ByteSource& source,
              const std::function<Result<ArchiveTotals>(ByteSource)>& work) {
  Pipe pipe = TRY(MakePipe());
  Walker walker = TRY(Walker::Start(directory, kFilesForUnpacking, std::move(pipe.read),
                                    [&work](int stream) { return work(SourceOf(stream)); }));
  // If the child has given up, it knows why.
  TRY(Drain(source, [&pipe](std::string_view piece) {
    std::ignore = WriteAll(pipe.write.get(), piece, "");
    return Result<>();
  }));
  pipe.write = {};
  return walker.Wait();
}

}  // namespace

Result<> PackGuestTree(int directory, const ByteSink& take) {
  Pipe pipe = TRY(MakePipe());
  Walker walker =
      TRY(Walker::Start(directory, kFilesForPacking, std::move(pipe.write), [](int stream) {
        return PackTree(
            ".", [stream](std::string_view bytes) { return WriteAll(stream, bytes, "a pipe"); },
            Locked::kFail, Tree::kWholeDisk);
      }));
  for (const ByteSource packed = SourceOf(pipe.read.get());;) {
    pollfd wait{.fd = pipe.read.get(), .events = POLLIN};
    const bool has_news = ::poll(&wait, 1, 1000) > 0;
    const std::string_view piece = has_news ? TRY(packed()) : "";
    if (has_news && piece.empty()) return walker.Wait();
    TRY(take(piece));
  }
}

Result<> UnpackGuestTree(int directory, const ByteSource& source) {
  return Feed(directory, source, [](ByteSource packed) {
    return UnpackTree(std::move(packed), Owners::kOfArchive, Tree::kWholeDisk);
  });
}

Result<> VerifyGuestTree(int directory, const ByteSource& source) {
  return Feed(directory, source, VerifyArchive);
}

Result<> RemoveGuestTrees(const std::string& directory) {
  const WorkspaceDisk all(directory);
  if (all.Remove()) return {};
  return TRY(Child::Fork([&all]() -> Result<> {
           TRY(ReachAllFiles());
           return all.Remove();
         }))
      .Wait();
}

}  // namespace sandlot
