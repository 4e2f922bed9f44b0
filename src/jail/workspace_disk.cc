#include "jail/workspace_disk.h"

#include <fmt/core.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdio>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::uint32_t kBlockBytes = 4096;
constexpr Seconds kDiskPatience{120};
constexpr MiB kRoomToRepair{16};

Result<> RunTool(const std::vector<std::string>& arguments) {
  const ProgramOutput output = TRY(CaptureProgram(arguments));
  if (output.succeeded) return {};
  const bool is_full = output.text.contains("No space left");
  return Fail(fmt::format("{} failed: {}", arguments.front(), Abbreviate(Trim(output.text), 300)),
              is_full ? ErrorKind::kStorageFull : ErrorKind::kInternal);
}

Result<> Sync(const std::string& path) {
  if (::fsync(TRY(Open(path, O_RDONLY)).get()) != 0) return SystemError("save", path);
  return {};
}

// Holes read as zeros, so nothing is initialised. With meta_bg, growing moves nothing.
Result<> Format(const std::string& path, MiB size) {
  const UniqueFd file = TRY(Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  if (::ftruncate(file.get(), static_cast<off_t>(size.bytes())) != 0) {
    return SystemError("size", path);
  }
  const std::uint64_t journal_mib = std::clamp<std::uint64_t>(size.count / 64, 4, 64);
  return RunTool({"mke2fs", "-qF", "-t", "ext4", "-T", "default", "-b", "4096", "-i", "8192", "-m",
                  "0", "-J", fmt::format("size={}", journal_mib), "-O",
                  "sparse_super2,meta_bg,^resize_inode", "-E",
                  "nodiscard,lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0", path});
}

// The loop device keeps the open file, and so this lock, for as long as it is attached. Two mounts
// of one image would destroy it.
Result<UniqueFd> OpenUnused(const std::string& path) {
  UniqueFd image = TRY(Open(path, O_RDWR));
  if (PollUntil([&] { return ::flock(image.get(), LOCK_EX | LOCK_NB) == 0; }, kDiskPatience)) {
    return image;
  }
  return Fail(path + " is still in use");
}

bool HasSuperblockFlag(int image, off_t offset, unsigned flag) {
  std::uint8_t flags = 0;
  return ::pread(image, &flags, 1, 1024 + offset) == 1 && (flags & flag) != 0;
}

// Such as after the host's disk was full.
bool HasErrors(int image) { return HasSuperblockFlag(image, /*s_state*/ 58, /*ERROR_FS*/ 2); }

bool HasJournalToReplay(int image) {
  return HasSuperblockFlag(image, /*s_feature_incompat*/ 96, /*RECOVER*/ 4);
}

bool HasRoomToRepair(const std::string& folder) {
  struct statvfs host{};
  return ::statvfs(folder.c_str(), &host) != 0 ||
         host.f_bavail * host.f_frsize >= kRoomToRepair.bytes();
}

std::unexpected<Error> NoRoomToRepair() {
  return Fail("cannot repair its disk: the disk of server.data_dir is full",
              ErrorKind::kStorageFull);
}

struct Loop {
  std::string path;
  UniqueFd device;  // It detaches when this and the mount are gone.
};

Result<Loop> AttachLoop(int image) {
  const UniqueFd control = TRY(Open("/dev/loop-control", O_RDWR));
  loop_config config{.fd = static_cast<std::uint32_t>(image), .block_size = kBlockBytes};
  // Direct, or every page would be cached twice. The kernel drops that flag where it cannot be had.
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const int number = ::ioctl(control.get(), LOOP_CTL_GET_FREE);
    if (number < 0) break;
    Loop loop{.path = fmt::format("/dev/loop{}", number)};
    loop.device = UniqueFd(::open(loop.path.c_str(), O_RDWR | O_CLOEXEC));
    if (!loop.device && errno == ENXIO) continue;
    if (!loop.device) break;
    if (::ioctl(loop.device.get(), LOOP_CONFIGURE, &config) == 0) return loop;
    if (errno != EBUSY && errno != ENXIO) break;  // Or someone else took it first.
  }
  return SystemError("attach a loop device");
}

Result<> NoteLoop(const std::string& note, const Loop& loop) {
  if (ReadFile(note).value_or("") == loop.path) return {};
  const UniqueFd file = TRY(Open(note, O_WRONLY | O_CREAT));
  TRY(WriteAll(file.get(), loop.path, note));  // In place, it needs no room on the disk.
  if (::ftruncate(file.get(), std::ssize(loop.path)) != 0) return SystemError("write", note);
  return {};
}

// Through one more mount, which is in no namespace.
bool SyncFileSystemOn(const Loop& loop) {
  const UniqueFd context(::fsopen("ext4", FSOPEN_CLOEXEC));
  if (::fsconfig(context.get(), FSCONFIG_SET_STRING, "source", loop.path.c_str(), 0) != 0 ||
      ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return false;
  }
  const UniqueFd mount(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
  const Result<UniqueFd> top = Open(".", O_RDONLY, mount.get());
  return top && ::syncfs(top->get()) == 0;
}

// e2fsck would do that too, but when the host's disk is full it throws away the journal, and with
// it what had been synced. The kernel keeps it. One that is damaged is left to e2fsck.
Result<> ReplayJournal(int image, const std::string& folder) {
  for (int attempt = 0; attempt < 3 && HasJournalToReplay(image); ++attempt) {
    SyncFileSystemOn(TRY(AttachLoop(image)));
    if (HasJournalToReplay(image) && !HasRoomToRepair(folder)) return NoRoomToRepair();
  }
  return {};
}

// Mounts of one device are one file system. While it is open here it stays attached.
Loop FindLoop(const std::string& note, const std::string& image) {
  Loop loop{.path = ReadFile(note).value_or("")};
  loop.device = UniqueFd(::open(loop.path.c_str(), O_RDWR | O_CLOEXEC));
  loop_info64 attached{};
  struct stat wanted{};
  const bool is_ours = ::ioctl(loop.device.get(), LOOP_GET_STATUS64, &attached) == 0 &&
                       ::stat(image.c_str(), &wanted) == 0 && attached.lo_device == wanted.st_dev &&
                       attached.lo_inode == wanted.st_ino;
  return is_ours ? std::move(loop) : Loop();
}

}  // namespace

bool WorkspaceDisk::is_image() const { return Exists(ImagePath()); }

Result<> WorkspaceDisk::Make(DiskKind kind, MiB size) const {
  TRY(CreateDirectories(folder_ + "/stage"));
  const UniqueFd turn = TRY(LockDirectory(folder_));
  if (is_image() || Exists(folder_ + "/disk")) return {};
  if (kind == DiskKind::kDirectory) {
    TRY(CreateDirectories(folder_ + "/disk"));
  } else {
    const std::string draft = folder_ + "/draft";
    TRY(Format(draft, size));
    if (std::rename(draft.c_str(), ImagePath().c_str()) != 0) return SystemError("save", draft);
  }
  TRY(Sync(folder_));
  return Sync(folder_ + "/..");
}

Result<> WorkspaceDisk::SetAside() const {
  const std::size_t name = folder_.rfind('/');
  const std::string orphans = folder_.substr(0, name) + "/orphans";
  TRY(CreateDirectories(orphans));
  if (std::rename(folder_.c_str(), (orphans + folder_.substr(name)).c_str()) == 0 ||
      errno == ENOENT)
    return {};
  return SystemError("set aside", folder_);
}

Result<> WorkspaceDisk::Remove() const {
  if (!Exists(folder_)) return {};
  TRY(RunTool({"rm", "-rf", "--one-file-system", "--", folder_}));
  return Sync(folder_.substr(0, folder_.rfind('/')));
}

Result<> WorkspaceDisk::Maintain(int image, MiB size) const {
  const std::string marker = folder_ + "/growing";
  const auto bytes = static_cast<std::uint64_t>(::lseek(image, 0, SEEK_END));
  const bool must_grow = bytes < size.bytes() || Exists(marker);
  if (must_grow || HasErrors(image)) TRY(ReplayJournal(image, folder_));
  // Its status is not 0 when it has mended something; the next step fails if it could not.
  if (must_grow || (HasErrors(image) && HasRoomToRepair(folder_)))
    TRY(CaptureProgram({"e2fsck", "-fy", ImagePath()}));
  if (!must_grow) return {};
  TRY(Open(marker, O_WRONLY | O_CREAT));
  TRY(Sync(folder_));
  TRY(RunTool({"resize2fs", ImagePath(), fmt::format("{}M", std::max(bytes >> 20U, size.count))}));
  ::unlink(marker.c_str());
  return {};
}

Result<> WorkspaceDisk::MountAt(const std::string& target, MiB size, Use use) const {
  const UniqueFd turn = TRY(LockDirectory(folder_));  // A backup takes it too.
  if (!is_image()) {
    const std::string directory = folder_ + "/disk";
    if (::mount(directory.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0) return {};
    return SystemError("mount", directory);
  }
  const std::string note = folder_ + "/loop";
  Loop loop = use == Use::kShared ? FindLoop(note, ImagePath()) : Loop();
  if (!loop.device) {
    const UniqueFd image = TRY(OpenUnused(ImagePath()));
    TRY(Maintain(image.get(), size));
    loop = TRY(AttachLoop(image.get()));
    if (const Result<> noted = NoteLoop(note, loop); use == Use::kShared) TRY(noted);
  }
  // With `discard`, deleting a file gives its room back to the host.
  if (::mount(loop.path.c_str(), target.c_str(), "ext4", MS_NOSUID | MS_NODEV,
              "discard,noinit_itable,errors=remount-ro,no_prefetch_block_bitmaps") != 0) {
    if (errno == EIO && !HasRoomToRepair(folder_)) return NoRoomToRepair();
    return SystemError("mount", ImagePath());
  }
  return {};
}

Result<> WorkspaceDisk::AwaitRelease() const {
  if (is_image()) TRY(OpenUnused(ImagePath()));
  return {};
}

void WorkspaceDisk::Flush() const {
  const Result<UniqueFd> image = Open(ImagePath(), O_RDONLY);
  if (!image || ::flock(image->get(), LOCK_EX | LOCK_NB) == 0) return;
  const Loop loop = FindLoop(folder_ + "/loop", ImagePath());
  // On a full disk there may be no note.
  if (!loop.device || !SyncFileSystemOn(loop)) ::sync();
}

bool WorkspaceDisk::NeedsRemounting() const {
  const Loop loop = FindLoop(folder_ + "/loop", ImagePath());
  if (!loop.device || !HasRoomToRepair(folder_)) return false;
  const std::string name = loop.path.substr(loop.path.rfind('/'));
  const std::string options = ReadFile("/proc/fs/ext4" + name + "/options").value_or("");
  return options.starts_with("ro\n") || options.contains("emergency_ro");  // Since Linux 6.15.
}

Result<std::uint64_t> WorkspaceDisk::MeasureBytes() const {
  if (struct stat image{}; ::stat(ImagePath().c_str(), &image) == 0) {
    return static_cast<std::uint64_t>(image.st_blocks) * 512;
  }
  // It also fails when a file vanishes under it, but its last line is the total all the same.
  const std::string text = TRY(CaptureProgram({"du", "-sxB1", "--", folder_ + "/disk"})).text;
  const std::vector<std::string_view> lines = Split(text, '\n');
  const std::string_view last = lines.empty() ? "" : lines.back();
  const auto bytes = ParseNumber<std::uint64_t>(last.substr(0, last.find('\t')));
  if (!bytes) return Fail("du cannot measure " + folder_);
  return *bytes;
}

}  // namespace sandlot
