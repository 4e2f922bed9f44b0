#include "image/catalog.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

// Beside the directory ID, the file ID.about describes it and each link name-NAME leads to it.
constexpr std::size_t kIdLength = 16;
constexpr std::string_view kNamePrefix = "name-";

Result<> RemoveTree(const std::string& path) {
  return RunProgram({"rm", "-rf", "--one-file-system", "--", path});
}

Result<UniqueFd> LockImage(const std::string& path, int operation) {
  UniqueFd image = TRY(Open(path, O_RDONLY | O_DIRECTORY));
  if (::flock(image.get(), operation) != 0) return SystemError("lock", path);
  return image;
}

}  // namespace

std::string ImageEntry::ToLine() const {
  std::string line = id + " " + FormatTime(created_at);
  for (const std::string& name : names) line += " " + name;
  return line;
}

ImageEntry ImageEntry::FromLine(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, ' ');
  if (words.size() < 2) return {};
  return {.id = std::string(words[0]),
          .names = {words.begin() + 2, words.end()},
          .created_at = ParseTime(std::string(words[1])).value_or(WallTime())};
}

std::string ImageCatalog::PathFor(std::string_view recipe) const {
  return PathOf(Sha256Hex(recipe).substr(0, kIdLength));
}

Result<std::string> ImageCatalog::PathOfName(const std::string& name) const {
  TRY(CheckImageName(name));
  std::error_code error;
  const fs::path id = fs::read_symlink(PathOf(std::string(kNamePrefix) + name), error);
  if (!error) return PathOf(id.string());
  return Fail("no image has been imported as " + Quoted(name) + "; see `sandlot image list`");
}

Result<> ImageCatalog::WithScratch(const std::function<Result<>(const std::string&)>& work) const {
  TRY(CreateDirectories(directory_));
  // Images hold set-user-ID programs that nobody keeps up to date.
  if (::chmod(directory_.c_str(), 0700) != 0) return SystemError("close", directory_);
  const UniqueFd turn = TRY(LockDirectory(directory_));
  const std::string scratch = PathOf("building");
  TRY(RemoveTree(scratch));
  TRY(CreateDirectories(scratch));
  const Result<> outcome = work(scratch);
  const Result<> removed = RemoveTree(scratch);
  return outcome ? removed : outcome;
}

Result<> ImageCatalog::Publish(const std::string& root, const std::string& path,
                               std::string_view description) const {
  ::unlink((path + ".about").c_str());
  TRY(CreateFile(path + ".about", description, 0644));
  // On disk before it has its name, so that a power cut cannot leave half an image.
  const UniqueFd directory = TRY(Open(directory_, O_RDONLY | O_DIRECTORY));
  if (::syncfs(directory.get()) != 0 || std::rename(root.c_str(), path.c_str()) != 0) {
    return SystemError("create", path);
  }
  return {};
}

Result<> ImageCatalog::Name(const std::string& path, const std::string& name) const {
  const std::string draft = PathOf("building/name");
  if (::symlink(ImageId(path).c_str(), draft.c_str()) != 0 ||
      std::rename(draft.c_str(), PathOf(std::string(kNamePrefix) + name).c_str()) != 0) {
    return SystemError("name the image", name);
  }
  return {};
}

Result<> ImageCatalog::Ensure(const std::string& path, std::string_view description,
                              const std::function<Result<>(const std::string&)>& fill) const {
  if (Exists(path)) return {};
  return WithScratch([&](const std::string& scratch) -> Result<> {
    if (Exists(path)) return {};
    Log(LogLevel::kInfo, "image_build").With("path", path).With("description", description);
    TRY(fill(scratch));
    return Publish(scratch + "/root", path, description);
  });
}

Result<std::vector<ImageEntry>> ImageCatalog::List() const {
  std::vector<ImageEntry> images;
  std::vector<std::pair<std::string, std::string>> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_, error)) {
    const std::string name = entry.path().filename();
    std::error_code ignored;
    if (name.starts_with(kNamePrefix)) {
      names.emplace_back(fs::read_symlink(entry, ignored), name.substr(kNamePrefix.size()));
    } else if (name.size() == kIdLength &&
               name.find_first_not_of("0123456789abcdef") == name.npos) {
      const std::string about = PathOf(name + ".about");
      struct stat status{};
      ::stat(about.c_str(), &status);
      images.push_back({.id = name,
                        .description = ReadFile(about).value_or(""),
                        .created_at = WallTime(std::chrono::seconds(status.st_mtime))});
    }
  }
  if (error && Exists(directory_))
    return Fail("cannot list " + directory_ + ": " + error.message());
  for (const auto& [id, name] : names) {
    const auto image = std::ranges::find(images, id, &ImageEntry::id);
    if (image != images.end()) image->names.push_back(name);
  }
  std::ranges::sort(images, {}, &ImageEntry::created_at);
  return images;
}

Result<std::vector<std::string>> ImageCatalog::Prune(const std::set<std::string>& keep) const {
  std::vector<std::string> removed;
  TRY(WithScratch([&](const std::string& scratch) -> Result<> {
    const std::vector<ImageEntry> images = TRY(List());
    for (const ImageEntry& image : images) {
      const std::string path = PathOf(image.id);
      const Result<UniqueFd> lock = LockImage(path, LOCK_EX | LOCK_NB);
      if (keep.contains(path) || !lock) continue;
      for (const std::string& name : image.names)
        ::unlink(PathOf(std::string(kNamePrefix) + name).c_str());
      if (std::rename(path.c_str(), (scratch + "/" + image.id).c_str()) != 0) {
        return SystemError("remove", path);
      }
      ::unlink((path + ".about").c_str());
      removed.push_back(image.id);
    }
    return {};
  }));
  return removed;
}

Result<> CheckImageName(std::string_view name) {
  if (IsPlainName(name, "-_.:", 128)) return {};
  return Fail("an image's name has up to 128 letters, digits and - _ . :, unlike " + Quoted(name));
}

std::string ImageId(const std::string& path) { return fs::path(path).filename(); }

Result<UniqueFd> PinImage(const std::string& path) { return LockImage(path, LOCK_SH); }

bool IsPinned(const std::string& path) { return !LockImage(path, LOCK_EX | LOCK_NB); }

Result<> LinkImage(const std::string& path, const std::string& copy) {
  return RunProgram({"cp", "--archive", "--link", "--", path, copy});
}

}  // namespace sandlot
