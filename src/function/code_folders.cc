#include "function/code_folders.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "archive/bundle.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kMostUnpacked{250};
constexpr std::uint64_t kMostZipEntries = 200'000;
constexpr std::uint64_t kBytesOfAnEntry = 4096;

// The bundle has seen to it that no path leaves the top or lies beneath a link.
class Unpacker {
 public:
  Unpacker(int parent, CodeFolder& folder) : parent_(parent), folder_(folder) {}

  Result<> MakeDirectory(const std::string& path) {
    if (!directories_.insert(path).second) return {};
    const std::string place = PlaceOf(path);
    if (::mkdirat(parent_, place.c_str(), 0755) != 0 ||
        ::fchmodat(parent_, place.c_str(), 0755, 0) != 0)
      return Refusal(path);
    return Note({.path = path, .kind = FrameKind::kCodeDirectory});
  }

  Result<> Take(const BundleItem& item, const Bundle::Content& read) {
    for (std::size_t end = 0; (end = item.path.find('/', end + 1)) != std::string::npos;)
      TRY(MakeDirectory(item.path.substr(0, end)));
    if (S_ISDIR(item.mode)) return MakeDirectory(item.path);
    const std::string place = PlaceOf(item.path);
    if (S_ISLNK(item.mode)) {
      if (::symlinkat(item.link.c_str(), parent_, place.c_str()) != 0) return Refusal(item.path);
      return Note({.path = item.path, .kind = FrameKind::kCodeLink, .link = item.link});
    }
    const bool is_program = (item.mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
    const UniqueFd file(
        ::openat(parent_, place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file || ::fchmod(file.get(), is_program ? 0555 : 0444) != 0) return Refusal(item.path);
    TRY(read(
        [&](std::string_view bytes) { return WriteAll(file.get(), bytes, "a function's code"); }));
    return Note(
        {.path = item.path,
         .size = item.size,
         .open = [parent = parent_, place] { return Open(place, O_RDONLY | O_NOFOLLOW, parent); },
         .kind = is_program ? FrameKind::kCodeProgram : FrameKind::kCodeFile});
  }

  std::uint64_t bytes() const { return bytes_; }

 private:
  std::string PlaceOf(const std::string& path) const { return folder_.name + "/" + path; }

  static std::unexpected<Error> Refusal(const std::string& path) {
    if (errno == ENAMETOOLONG || errno == ENOENT)
      return Invalid(Quoted(path) + " cannot be a file's name or a link");
    return SystemError("unpack a function's code");
  }

  Result<> Note(InputFile entry) {
    bytes_ += kBytesOfAnEntry + entry.size;
    folder_.contents.push_back(std::move(entry));
    if (folder_.contents.size() <= kMostZipEntries + 1) return {};  // The top is no entry.
    return Invalid(fmt::format("the zip has more than {} entries", kMostZipEntries));
  }

  int parent_;
  CodeFolder& folder_;
  std::set<std::string> directories_;
  std::uint64_t bytes_ = 0;
};

std::filesystem::path PathThrough(int directory) {
  return fmt::format("/proc/self/fd/{}", directory);
}

}  // namespace

CodeFolders::Folder CodeFolders::Find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.used_at = Clock::now();
  return found->second.folder;
}

Result<CodeFolders::Folder> CodeFolders::Unpack(const std::string& key, int zip) {
  std::call_once(emptied_, [this] {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(PathThrough(directory_), ignored))
      Remove(entry.path().filename());
  });
  if (!IsZip(zip)) return Invalid("the code is not a zip");
  const Result<Bundle> bundle = Bundle::Open(zip, {.most_entries = kMostZipEntries,
                                                   .most_bytes = kMostUnpacked.bytes(),
                                                   .setting = "as on Lambda"});
  if (!bundle) return Invalid("the code cannot be unpacked: " + bundle.error().message);

  // Its name is all that keeps it from a sandbox that can ask whether a path exists.
  auto folder = std::make_shared<CodeFolder>(RandomHex(16));
  Unpacker unpacker(directory_, *folder);
  Result<> unpacked = unpacker.MakeDirectory("");
  if (unpacked) unpacked = bundle->Visit(std::bind_front(&Unpacker::Take, &unpacker));
  if (!unpacked) Remove(folder->name);
  TRY(unpacked);
  {
    const std::lock_guard lock(mutex_);
    entries_.emplace(key,
                     Entry{.folder = folder, .bytes = unpacker.bytes(), .used_at = Clock::now()});
  }
  Trim();
  return folder;
}

void CodeFolders::Forget(const std::string& key) {
  {
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = entries_.equal_range(key); entry != end; ++entry)
      entry->second.is_wanted = false;
  }
  Trim();
}

void CodeFolders::Remove(const std::string& name) const {
  std::error_code ignored;
  std::filesystem::remove_all(PathThrough(directory_) / name, ignored);
}

// One that a run still has is left for the next time.
void CodeFolders::Trim() {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    std::vector<decltype(entries_)::iterator> newest_first;
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry)
      newest_first.push_back(entry);
    std::ranges::sort(newest_first, std::greater(),
                      [](const auto& entry) { return entry->second.used_at; });
    std::uint64_t bytes = 0;
    for (const auto& place : newest_first) {
      const Entry& entry = place->second;
      if (entry.is_wanted) bytes += entry.bytes;
      if ((entry.is_wanted && bytes <= most_.bytes()) || entry.folder.use_count() > 1) continue;
      names.push_back(entry.folder->name);
      entries_.erase(place);
    }
  }
  for (const std::string& name : names) Remove(name);
}

}  // namespace sandlot
