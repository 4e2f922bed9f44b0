#include "image/image.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <vector>

#include "base/crypto.h"
#include "base/embedded_file.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"

namespace sandlot {

std::vector<EmbeddedFile> RecipeFiles();  // Made by the build, from image/.

namespace {

std::string PathFor(const ImageOptions& options, std::string_view recipe) {
  constexpr std::size_t kNameLength = 16;
  return options.directory + "/" + Sha256Hex(recipe).substr(0, kNameLength);
}

std::string BasePath(const ImageOptions& options) {
  std::string recipe;
  for (const EmbeddedFile& file : RecipeFiles()) {
    recipe += fmt::format("{} {}\n{}", file.name, file.content.size(), file.content);
  }
  return PathFor(options, recipe);
}

// Runs one of the recipe's scripts, which makes the directory named by its first argument.
Result<> Build(const ImageOptions& options, const std::string& path, const std::string& script,
               const std::vector<std::string>& arguments) {
  if (Exists(path)) return {};
  TRY(CreateDirectories(options.directory));
  // Images hold set-user-ID programs that nobody keeps up to date.
  if (::chmod(options.directory.c_str(), 0700) != 0) return SystemError("close", options.directory);
  const UniqueFd turn = TRY(LockDirectory(options.directory));
  if (Exists(path)) return {};

  Log(LogLevel::kInfo, "image_build").With("path", path);
  const std::string scratch = options.directory + "/building";
  TRY(RunProgram({"rm", "-rf", "--one-file-system", "--", scratch}));
  TRY(CreateDirectories(scratch));
  for (const EmbeddedFile& file : RecipeFiles()) {
    TRY(CreateFile(fmt::format("{}/{}", scratch, file.name), file.content, 0644));
  }
  const std::string root = scratch + "/root";
  std::vector<std::string> command{"bash", scratch + "/" + script, root};
  command.insert(command.end(), arguments.begin(), arguments.end());
  if (const Result<> built = RunProgram(command); !built) {
    return Fail("cannot build the guest image (see above): " + built.error().message);
  }
  // On disk before it has its name, so that a power cut cannot leave half an image.
  ::syncfs(turn.get());
  if (std::rename(root.c_str(), path.c_str()) != 0) return SystemError("create", path);
  return RunProgram({"rm", "-rf", "--one-file-system", "--", scratch});
}

}  // namespace

std::string DefaultImageDirectory() {
  if (::geteuid() == 0) return "/var/cache/sandlot/images";
  const std::string cache = Environment("XDG_CACHE_HOME");
  return (cache.empty() ? Environment("HOME") + "/.cache" : cache) + "/sandlot/images";
}

Result<std::string> ImagePath(const ImageOptions& options) {
  if (options.node.empty()) return BasePath(options);
  const std::string node = options.node + "/bin/node";
  struct stat status{};
  if (::stat(node.c_str(), &status) != 0) return SystemError("find image.node's", node);
  return PathFor(options, fmt::format("{} {} {} {}", BasePath(options), node, status.st_size,
                                      status.st_mtime));
}

Result<std::string> EnsureImage(const ImageOptions& options) {
  std::string path = TRY(ImagePath(options));
  if (Exists(path)) return path;
  const std::string base = BasePath(options);
  TRY(Build(options, base, "bootstrap", {options.debian_mirror}));
  TRY(Build(options, path, "add-node", {base, options.node}));
  return path;
}

}  // namespace sandlot
