#include "agent/walk.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

namespace sandlot::agent {
namespace {

Result<bool> WalkDown(UniqueFd directory, const std::string& path, std::uint64_t depth,
                      const std::set<std::string>& excluded,
                      const std::function<Result<bool>(const Visit&)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::fdopendir(directory.get()), ::closedir);
  if (!listing) return true;
  const int fd = directory.Release();
  std::vector<std::pair<std::string, unsigned char>> entries;
  while (const dirent* entry = ::readdir(listing.get())) {
    std::string name = static_cast<const char*>(entry->d_name);
    if (name == "." || name == ".." || excluded.contains(name)) continue;
    entries.emplace_back(std::move(name), entry->d_type);
  }
  std::ranges::sort(entries);
  for (const auto& [name, type] : entries) {
    const Visit entry{.parent = fd, .name = name, .path = JoinPath(path, name), .type = type};
    if (!TRY(visit(entry))) return false;
    if (type != DT_DIR || depth == 1) continue;
    if (!TRY(WalkDown(OpenSubdirectory(fd, name), entry.path, depth - 1, excluded, visit)))
      return false;
  }
  return true;
}

}  // namespace

WalkOptions WalkOptionsOf(const FileRequest& request) {
  WalkOptions options;
  if (request["depth"].is(Json::Kind::kNumber)) options.depth = NumberOf(request["depth"]);
  for (std::string& name : TextsOf(request["exclude"])) options.excluded.insert(std::move(name));
  return options;
}

UniqueFd OpenSubdirectory(int parent, const std::string& name) {
  return UniqueFd(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

std::string JoinPath(const std::string& directory, std::string_view name) {
  return directory + (directory.empty() || directory == "/" ? "" : "/") + std::string(name);
}

Result<bool> Walk(UniqueFd directory, const std::string& path, const WalkOptions& options,
                  const std::function<Result<bool>(const Visit&)>& visit) {
  return WalkDown(std::move(directory), path, options.depth, options.excluded, visit);
}

}  // namespace sandlot::agent
