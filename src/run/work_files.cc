#include "run/work_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/text.h"

namespace sandlot {
namespace {

// Empty for a path that no walk of a directory gives.
std::string CleanPath(std::string_view raw) {
  std::string path;
  for (const std::string_view step : Split(raw, '/')) {
    std::string name = ToUtf8(step);
    if (name.size() > NAME_MAX) name = FirstCharacters(name, NAME_MAX / 4);
    if (!CheckFileName(name)) return "";
    path += (path.empty() ? "" : "/") + name;
  }
  return path;
}

}  // namespace

Result<> WorkFiles::Add(const WorkEntry& entry) {
  if (writing_ != nullptr) std::exchange(writing_, nullptr)->Close();
  std::string path = CleanPath(entry.path);
  if (store_ == nullptr || path.empty()) return {};
  Entry added{.kind = entry.kind, .file = {.size = entry.size}};
  if (entry.kind == FrameKind::kFile) {
    // Names that are not UTF-8 can come out the same.
    const std::size_t name_at = path.rfind('/') + 1;
    if (entries_.contains(path)) path.insert(name_at, fmt::format("{}/", entries_.size()));
    NewFile& file = new_files_.emplace_back(TRY(store_->Begin(path.substr(path.rfind('/') + 1))));
    writing_ = file.draft.get();
    added.file.id = file.draft->name();
    added.file.name = file.name;
  } else if (entry.kind == FrameKind::kUnchangedInput) {
    const auto input = std::ranges::find(inputs_, path, &PlacedFile::path);
    if (input == inputs_.end()) return {};
    added.file = input->file;
  }
  entries_.emplace(std::move(path), std::move(added));
  return {};
}

Result<> WorkFiles::Write(std::string_view bytes) {
  return writing_ != nullptr ? writing_->Write(bytes) : Result<>();
}

std::string WorkFiles::TooLarge(const std::string& path, const Entry& entry) const {
  return fmt::format("the file {} has {} bytes; the limit is {} MiB (limits.file_mib)",
                     Quoted(path), entry.file.size, limits_.file.count);
}

Checked WorkFiles::Claim(const Json& value) {
  const std::string absolute = value.String();
  if (absolute.empty()) {
    return std::unexpected("expected the path of a file that the code wrote, got " +
                           DescribeValue(value));
  }
  const std::string prefix = std::string(kWorkDirectory) + "/";
  if (!absolute.starts_with(prefix)) {
    return std::unexpected(fmt::format("{} is not inside the working directory, {}",
                                       Quoted(absolute), kWorkDirectory));
  }
  const std::string path = absolute.substr(prefix.size());
  const auto refuse = [&path](std::string_view why) {
    return std::unexpected(fmt::format("{} {}", Quoted(path), why));
  };
  // Down the path, for as long as there are directories.
  auto found = entries_.end();
  std::size_t end = 0;
  do {
    end = path.find('/', end + 1);
    found = entries_.find(path.substr(0, end));
  } while (end != path.npos && found != entries_.end() &&
           found->second.kind == FrameKind::kDirectory);

  if (found == entries_.end()) return refuse("does not exist");
  Entry& entry = found->second;
  if (entry.kind == FrameKind::kLink) return refuse("is or leads through a link; none is followed");
  if (end != path.npos) return refuse("does not exist");
  if (entry.kind == FrameKind::kDirectory) return refuse("is a directory; archive it first");
  if (entry.kind == FrameKind::kSpecial) return refuse("is not a regular file");
  if (entry.kind == FrameKind::kFileTooLarge) return std::unexpected(TooLarge(path, entry));
  if (!std::exchange(entry.is_claimed, true))
    claimed_.push_back({.file = entry.file, .path = path});
  return FileReference(entry.file);
}

std::expected<std::vector<PlacedFile>, std::string> WorkFiles::Others() const {
  std::vector<PlacedFile> files;
  for (const auto& [path, entry] : entries_) {
    if (entry.kind == FrameKind::kFileTooLarge) return std::unexpected(TooLarge(path, entry));
    if (entry.kind == FrameKind::kFile && !entry.is_claimed) {
      files.push_back({.file = entry.file, .path = path});
    }
  }
  return files;
}

}  // namespace sandlot
