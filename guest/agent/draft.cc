#include "agent/draft.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "base/descriptors.h"

namespace sandlot::agent {

Result<Draft> Draft::Begin(const std::string& path, bool keep_both) {
  Draft draft;
  draft.path_ = path;
  draft.keep_both_ = keep_both;
  draft.entry_ = TRY(MakeRoomForEntry(path));
  if (!keep_both) draft.entry_ = TRY(FollowLinks(std::move(draft.entry_), path));
  const auto& [parent, name] = draft.entry_;
  struct stat old{};
  const bool is_taken = ::fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (!is_taken && errno != ENOENT) return FileError("write", path);
  if (is_taken && !keep_both && S_ISDIR(old.st_mode)) {
    errno = EISDIR;
    return FileError("write", path);
  }
  TRY(draft.OpenNew());
  if (is_taken && !keep_both && S_ISREG(old.st_mode)) {
    std::ignore = ::fchown(draft.file_.get(), old.st_uid, old.st_gid);
    TRY(draft.SetMode(old.st_mode));
  }
  return draft;
}

Result<> Draft::OpenNew() {
  const int parent = entry_.parent.get();
  if (IsOnVolume(entry_.parent)) {
    file_ = UniqueFd(::openat(parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0644));
    return file_ ? Result<>() : FileError("write", path_);
  }
  std::string name = fmt::format("{}/{}XXXXXX", ProcPath(parent), kDraftPrefix);
  file_ = UniqueFd(::mkostemp(name.data(), O_CLOEXEC));
  if (!file_) return FileError("write", path_);
  placeholder_ = std::make_unique<Placeholder>();
  placeholder_->parent = Duplicate(entry_.parent);
  placeholder_->name = name.substr(name.rfind('/') + 1);
  return SetMode(0644);
}

Result<> Draft::SetMode(mode_t mode) const {
  if (::fchmod(file_.get(), mode & ACCESSPERMS) != 0) return FileError("set the mode of", path_);
  return {};
}

Result<> Draft::Write(std::string_view bytes) {
  constexpr off_t kFlushBytes = 4 << 20;
  if (!WriteAll(file_.get(), bytes, "")) return FileError("write", path_);
  size_ += static_cast<off_t>(bytes.size());
  // The disk works while the rest arrives, and leaves little for the end.
  if (size_ - flushing_from_ >= kFlushBytes) {
    ::sync_file_range(file_.get(), flushing_from_, size_ - flushing_from_, SYNC_FILE_RANGE_WRITE);
    flushing_from_ = size_;
  }
  return {};
}

Result<std::string> Draft::LinkUnderFreeName() const {
  const std::size_t dot = entry_.name.rfind('.');
  const std::size_t stem = dot == 0 ? entry_.name.size() : std::min(dot, entry_.name.size());
  std::string name = entry_.name;
  for (int number = 1; ::linkat(AT_FDCWD, ProcPath(file_.get()).c_str(), entry_.parent.get(),
                                name.c_str(), AT_SYMLINK_FOLLOW) != 0;
       ++number) {
    if (errno != EEXIST) return FileError("save", path_);
    name = keep_both_ ? fmt::format("{}-{}{}", entry_.name.substr(0, stem), number,
                                    entry_.name.substr(stem))
                      : fmt::format("{}{}", kDraftPrefix, number);
  }
  return name;
}

Result<Json> Draft::Commit() const {
  const int parent = entry_.parent.get();
  if (::fsync(file_.get()) != 0) return FileError("save", path_);
  const std::string name = placeholder_ ? placeholder_->name : TRY(LinkUnderFreeName());
  // Now, since someone else may move or remove it as soon as it has its name.
  Result<Json> described = DescribeEntry(
      parent, name, keep_both_ ? path_.substr(0, path_.rfind('/') + 1) + name : path_);
  if (!keep_both_ && name != entry_.name &&
      ::renameat(parent, name.c_str(), parent, entry_.name.c_str()) != 0) {
    auto failure = FileError("save", path_);
    ::unlinkat(parent, name.c_str(), 0);
    return failure;
  }
  if (::fsync(parent) != 0) return FileError("save", path_);
  return described;
}

}  // namespace sandlot::agent
