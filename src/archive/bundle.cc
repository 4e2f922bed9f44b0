#include "archive/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <clocale>
#include <map>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kPieceBytes = 65536;
constexpr std::size_t kLongestPath = 2048;

// libarchive gives a zip's names in the thread's locale, and all else here needs that to be C.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = ::uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(before_); }

 private:
  locale_t before_;
};

BundleItem ItemOf(archive_entry* entry) {
  const char* first_name = ::archive_entry_hardlink(entry);
  const char* link = first_name != nullptr ? first_name : ::archive_entry_symlink(entry);
  const mode_t mode =
      first_name != nullptr ? S_IFREG | ::archive_entry_perm(entry) : ::archive_entry_mode(entry);
  return {.path = ::archive_entry_pathname(entry),
          .mode = mode,
          .modified = ::archive_entry_mtime(entry),
          .size = S_ISREG(mode) && link == nullptr
                      ? static_cast<std::uint64_t>(::archive_entry_size(entry))
                      : 0,
          .link = link != nullptr ? link : "",
          .is_hard_link = first_name != nullptr};
}

bool IsWanted(const BundleItem& item) {
  const std::string path = "/" + item.path + "/";
  const bool is_litter = path.contains("/__MACOSX/") || path.ends_with("/.DS_Store/");
  const bool is_link = S_ISLNK(item.mode) && !item.link.empty();  // Linux has no empty one.
  return !is_litter && item.path != "." && (S_ISREG(item.mode) || S_ISDIR(item.mode) || is_link);
}

// Also fills in holes.
Result<> ReadExactly(
    const BundleItem& item, const ByteSink& sink,
    const std::function<Result<>(const std::function<Result<>(std::string_view, std::int64_t)>&)>&
        read) {
  std::uint64_t given = 0;
  const auto take = [&](std::string_view bytes, std::uint64_t offset) -> Result<> {
    if (offset < given || offset + bytes.size() > item.size)
      return Invalid(Quoted(item.path) + " is larger than it claims to be");
    while (given < offset) {
      const std::string hole(std::min<std::uint64_t>(offset - given, kPieceBytes), '\0');
      TRY(sink(hole));
      given += hole.size();
    }
    given += bytes.size();
    return bytes.empty() ? Result<>() : sink(bytes);
  };
  TRY(read(take));
  return take({}, item.size);
}

bool StartsWith(int file, std::string_view signature) {
  std::string start(signature.size(), '\0');
  return ::pread(file, start.data(), start.size(), 0) == std::ssize(start) && start == signature;
}

// A name that is not in `charset` is kUnsupported.
Result<> VisitZip(int file, const std::string& charset, const Bundle::Visitor& visit) {
  const Libarchive owned(::archive_read_new(), ::archive_read_free);
  archive* zip = owned.get();
  const auto damaged = [zip] { return Invalid("the zip cannot be read: " + CauseOf(zip)); };
  ::archive_read_support_format_zip_seekable(zip);
  if (const Utf8Locale locale;
      ::archive_read_set_option(zip, "zip", "hdrcharset", charset.c_str()) != ARCHIVE_OK) {
    return Invalid("there is no encoding " + Quoted(charset));
  }
  ::archive_read_set_option(zip, "zip", "mac-ext", nullptr);
  // libarchive does not know a zip that is only its closing record.
  if (StartsWith(file, "PK\5\6")) return {};
  if (::archive_read_open_fd(zip, file, kPieceBytes) != ARCHIVE_OK) return damaged();
  const auto read = [&](const auto& take) -> Result<> {
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    for (int status = 0;
         (status = ::archive_read_data_block(zip, &bytes, &size, &offset)) != ARCHIVE_EOF;) {
      if (status != ARCHIVE_OK) return damaged();
      TRY(take({static_cast<const char*>(bytes), size}, offset));
    }
    return {};
  };
  for (BundleItem item;;) {
    {
      const Utf8Locale locale;
      archive_entry* entry = nullptr;
      const int status = ::archive_read_next_header(zip, &entry);
      if (status == ARCHIVE_EOF) return {};
      if (status < ARCHIVE_WARN) return damaged();
      if (::archive_entry_is_encrypted(entry) != 0) return Invalid("the zip has a password");
      if (status == ARCHIVE_WARN && !CauseOf(zip).contains("converted")) return damaged();
      if (status == ARCHIVE_WARN || ::archive_entry_pathname(entry) == nullptr) {
        return Fail(
            fmt::format("a name in the zip is not in {}; say which encoding it has", charset),
            ErrorKind::kUnsupported);
      }
      item = ItemOf(entry);
    }
    std::ranges::replace(item.path, '\\', '/');
    if (item.path.ends_with('/') && item.size == 0) item.mode = S_IFDIR | (item.mode & ACCESSPERMS);
    if (S_ISDIR(item.mode)) item.mode |= S_IRWXU;
    item.path = TRY(CleanEntryPath(item.path));
    if (IsWanted(item))
      TRY(visit(item, [&](const ByteSink& sink) { return ReadExactly(item, sink, read); }));
  }
}

Result<> VisitOurs(int file, const Bundle::Visitor& visit) {
  ArchiveReader reader(SourceOf(file));
  const auto read = [&](const auto& take) { return reader.Read(take); };
  while (archive_entry* entry = TRY(reader.Next())) {
    const BundleItem item = ItemOf(entry);
    if (IsWanted(item))
      TRY(visit(item, [&](const ByteSink& sink) { return ReadExactly(item, sink, read); }));
  }
  return {};
}

Result<> CheckNoClash(const std::vector<BundleItem>& items) {
  // With a slash, all that is beneath a path sorts right after it.
  std::map<std::string, bool> is_directory;
  for (const BundleItem& item : items) {
    const auto [entry, is_new] = is_directory.emplace(item.path + "/", S_ISDIR(item.mode));
    if (!is_new && !(entry->second && S_ISDIR(item.mode)))
      return Invalid(Quoted(ToUtf8(item.path)) + " is there twice");
  }
  std::string_view leaf;
  for (const auto& [path, has_room] : is_directory) {
    if (!leaf.empty() && path.starts_with(leaf))
      return Invalid(Quoted(ToUtf8(path.substr(0, path.size() - 1))) +
                     " lies beneath a file or a link");
    leaf = has_room ? std::string_view() : path;
  }
  return {};
}

}  // namespace

bool IsZip(int file) { return StartsWith(file, "PK"); }

Result<Bundle> Bundle::Open(int file, BundleOptions options) {
  Bundle bundle;
  bundle.file_ = file;
  bundle.options_ = std::move(options);
  const std::string& encoding = bundle.options_.encoding;
  if (!encoding.empty()) bundle.charset_ = encoding;
  Result<> listed = bundle.List();
  // A zip does not say which of its old encodings Windows has used.
  if (!listed && listed.error().kind == ErrorKind::kUnsupported && encoding.empty()) {
    bundle.charset_ = "GB18030";
    listed = bundle.List();
  }
  TRY(listed);
  TRY(CheckNoClash(bundle.items_));
  return bundle;
}

Result<> Bundle::List() {
  items_.clear();
  std::uint64_t room = options_.most_bytes;
  return Visit([&](const BundleItem& item, const Content& /*read*/) -> Result<> {
    if (items_.size() == options_.most_entries) {
      return Fail(fmt::format("it has more than {} entries", options_.most_entries),
                  ErrorKind::kTooLarge);
    }
    if (item.size > room) {
      return Fail(fmt::format("unpacked, it has more than {} MiB ({})", options_.most_bytes >> 20U,
                              options_.setting),
                  ErrorKind::kTooLarge);
    }
    if (item.path.size() + item.link.size() > kLongestPath) {
      return Invalid(fmt::format("the path {} has more than {} bytes", Quoted(ToUtf8(item.path)),
                                 kLongestPath));
    }
    room -= item.size;
    items_.push_back(item);
    return {};
  });
}

Result<> Bundle::Visit(const Visitor& visit) const {
  if (::lseek(file_, 0, SEEK_SET) != 0) return SystemError("go to the start of the file");
  return IsZip(file_) ? VisitZip(file_, charset_, visit) : VisitOurs(file_, visit);
}

Result<> AddItem(ArchiveWriter& writer, const BundleItem& item) {
  const ArchiveEntry entry(::archive_entry_new(), ::archive_entry_free);
  ::archive_entry_copy_pathname(entry.get(), item.path.c_str());
  ::archive_entry_set_mode(entry.get(), item.mode);
  ::archive_entry_set_mtime(entry.get(), item.modified, 0);
  ::archive_entry_set_size(entry.get(), static_cast<la_int64_t>(item.size));
  if (!item.link.empty()) {
    (item.is_hard_link ? ::archive_entry_copy_hardlink : ::archive_entry_copy_symlink)(
        entry.get(), item.link.c_str());
  }
  return writer.Add(entry.get());
}

}  // namespace sandlot
