// libarchive's own extractor looks up every path twice, and makes four times the system calls.

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <vector>

#include "archive/tree.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr off_t kWritebackBytes = 1 << 20;

std::unexpected<Error> CannotCreate(std::string_view path) {
  const int cause = errno;
  const std::string shown = Quoted(ToUtf8(path));
  if (cause == EEXIST) return Invalid(shown + " is there twice");
  if (cause == ENOTDIR || cause == ELOOP) return Invalid(shown + " lies beneath a file or a link");
  if (cause == ENOENT) return Invalid(shown + " is a link to nothing in the archive");
  errno = cause;
  return SystemError("create", shown);
}

// Keeps the directories of the last path open, since the next one is mostly beside it.
class Cursor {
 public:
  struct Place {
    int parent;
    const char* name;
  };

  // Makes those that are missing, and follows no link.
  Result<Place> Find(const std::string& path) {
    std::size_t depth = 0;
    std::size_t start = 0;
    int parent = AT_FDCWD;
    for (std::size_t slash = 0; (slash = path.find('/', start)) != path.npos; start = slash + 1) {
      const std::string name = path.substr(start, slash - start);
      if (depth == open_.size() || open_[depth].first != name) {
        open_.resize(depth);
        if (::mkdirat(parent, name.c_str(), 0755) != 0 && errno != EEXIST)
          return CannotCreate(path);
        UniqueFd next(
            ::openat(parent, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (!next) return CannotCreate(path);
        open_.emplace_back(name, std::move(next));
      }
      parent = open_[depth++].second.get();
    }
    return Place{parent, &path[start]};
  }

 private:
  std::vector<std::pair<std::string, UniqueFd>> open_;
};

struct Attributes {
  mode_t mode;
  uid_t uid;
  gid_t gid;
  std::array<timespec, 2> times;
  std::map<std::string, std::string> extended;
};

std::map<std::string, std::string> ExtendedAttributesOf(archive_entry* entry) {
  std::map<std::string, std::string> all;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  ::archive_entry_xattr_reset(entry);
  while (::archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
    all[name].assign(static_cast<const char*>(value), size);
  return all;
}

class Unpacker {
 public:
  Unpacker(ByteSource source, Owners owners, Tree tree)
      : reader_(std::move(source)), owners_(owners), tree_(tree) {}

  Result<ArchiveTotals> Run() {
    while (archive_entry* entry = TRY(reader_.Next())) TRY(Create(entry));
    // Only now, and from the inside out, since a mode may shut us out.
    for (const auto& [path, attributes] : directories_ | std::views::reverse) {
      if (!Apply(TRY(cursor_.Find(path.empty() ? top_ : path)), attributes))
        return CannotCreate(path);
    }
    return reader_.totals();
  }

 private:
  Attributes AttributesOf(archive_entry* entry) const {
    const bool is_ours = owners_ == Owners::kCaller;
    const bool gives_away = !is_ours && uid_ == 0;
    return {
        .mode = ::archive_entry_mode(entry) & (is_ours ? ~mode_t{S_ISUID | S_ISGID} : ~mode_t{}),
        .uid = !gives_away ? uid_ : static_cast<uid_t>(::archive_entry_uid(entry)),
        .gid = !gives_away ? gid_ : static_cast<gid_t>(::archive_entry_gid(entry)),
        .times{{{.tv_nsec = UTIME_OMIT},
                {::archive_entry_mtime(entry), ::archive_entry_mtime_nsec(entry)}}}};
  }

  Result<> Create(archive_entry* entry) {
    const std::string path = ::archive_entry_pathname(entry);
    Attributes attributes = AttributesOf(entry);
    if (tree_ == Tree::kWholeDisk) attributes.extended = ExtendedAttributesOf(entry);
    const Cursor::Place place = TRY(cursor_.Find(path));
    const char* target = ::archive_entry_symlink(entry);
    bool is_made = true;
    if (const char* first_name = ::archive_entry_hardlink(entry)) {
      const std::string first_path = first_name;
      const Cursor::Place first = TRY(link_cursor_.Find(first_path));
      is_made = ::linkat(first.parent, first.name, place.parent, place.name, 0) == 0;
    } else if (S_ISREG(attributes.mode)) {
      return CreateFile(path, place, attributes, ::archive_entry_size(entry));
    } else if (S_ISDIR(attributes.mode)) {
      TRY(cursor_.Find(path + "/"));
      directories_[path == top_ ? "" : path] = attributes;
    } else if (S_ISLNK(attributes.mode) && target != nullptr && *target != '\0') {
      is_made = ::symlinkat(target, place.parent, place.name) == 0 && Apply(place, attributes);
    } else if (S_ISFIFO(attributes.mode)) {
      is_made = ::mkfifoat(place.parent, place.name, 0) == 0 && Apply(place, attributes);
    } else if (S_ISCHR(attributes.mode) && tree_ == Tree::kWholeDisk) {
      is_made = ::mknodat(place.parent, place.name, S_IFCHR, 0) == 0;  // A whiteout.
    }
    return is_made ? Result<>() : CannotCreate(path);
  }

  Result<> CreateFile(const std::string& path, Cursor::Place place, const Attributes& attributes,
                      off_t size) {
    const UniqueFd file(::openat(place.parent, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 attributes.mode & ACCESSPERMS));
    if (!file) return CannotCreate(path);
    off_t end = 0;
    off_t sent = 0;
    TRY(reader_.Read([&](std::string_view bytes, std::int64_t offset) -> Result<> {
      while (!bytes.empty()) {
        const ssize_t count = ::pwrite(file.get(), bytes.data(), bytes.size(), offset);
        if (count < 0) return CannotCreate(path);
        bytes.remove_prefix(count);
        end = offset += count;
      }
      // The disk works meanwhile, and not only at the final flush.
      if (const off_t whole = end - end % kWritebackBytes; whole > sent) {
        ::sync_file_range(file.get(), sent, whole - sent, SYNC_FILE_RANGE_WRITE);
        sent = whole;
      }
      return {};
    }));
    const bool is_plain = attributes.uid == uid_ && attributes.gid == gid_ &&
                          attributes.extended.empty() &&
                          (attributes.mode & ALLPERMS & ~ACCESSPERMS) == 0;
    const bool is_done = (end == size || ::ftruncate(file.get(), size) == 0) &&
                         (is_plain ? ::futimens(file.get(), attributes.times.data()) == 0
                                   : Apply(place, attributes));
    return is_done ? Result<>() : CannotCreate(path);
  }

  static bool Extend(Cursor::Place place, const Attributes& attributes) {
    if (attributes.extended.empty()) return true;
    const UniqueFd file(
        ::openat(place.parent, place.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    return file && std::ranges::all_of(attributes.extended, [&file](const auto& attribute) {
             const auto& [name, value] = attribute;
             return ::fsetxattr(file.get(), name.c_str(), value.data(), value.size(), 0) == 0;
           });
  }

  // A change of owner clears the set-id bits, so it comes first.
  static bool Apply(Cursor::Place place, const Attributes& attributes) {
    const auto [parent, name] = place;
    return ::fchownat(parent, name, attributes.uid, attributes.gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           Extend(place, attributes) &&
           ::utimensat(parent, name, attributes.times.data(), AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISLNK(attributes.mode) ||
            ::fchmodat(parent, name, attributes.mode & ALLPERMS, 0) == 0);
  }

  const std::string top_ = ".";
  const uid_t uid_ = ::geteuid();
  const gid_t gid_ = ::getegid();
  ArchiveReader reader_;
  Owners owners_;
  Tree tree_;
  Cursor cursor_;
  Cursor link_cursor_;
  std::map<std::string, Attributes> directories_;  // The top's path is empty, to sort first.
};

}  // namespace

Result<ArchiveTotals> UnpackTree(ByteSource source, Owners owners, Tree tree) {
  const mode_t mask = ::umask(0);
  Result<ArchiveTotals> totals = Unpacker(std::move(source), owners, tree).Run();
  ::umask(mask);
  return totals;
}

Result<ArchiveTotals> VerifyArchive(ByteSource source) {
  ArchiveReader reader(std::move(source));
  while (TRY(reader.Next()) != nullptr) {
  }
  return reader.totals();
}

}  // namespace sandlot
