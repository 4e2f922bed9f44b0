#include "image/image.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <vector>

#include "base/embedded_file.h"
#include "base/files.h"
#include "base/process.h"
#include "image/catalog.h"

namespace sandlot {

std::vector<EmbeddedFile> RecipeFiles();  // Made by the build, from image/.

namespace {

// Runs one of the recipe's scripts, which makes the directory named by its first argument.
Result<> RunRecipe(const std::string& script, const std::vector<std::string>& arguments,
                   const std::string& scratch) {
  for (const EmbeddedFile& file : RecipeFiles()) {
    TRY(CreateFile(fmt::format("{}/{}", scratch, file.name), file.content, 0644));
  }
  std::vector<std::string> command{"bash", scratch + "/" + script, scratch + "/root"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  if (const Result<> built = RunProgram(command); !built) {
    return Fail("cannot build the guest image (see above): " + built.error().message);
  }
  return {};
}

}  // namespace

std::string DefaultImageDirectory() {
  if (::geteuid() == 0) return "/var/cache/sandlot/images";
  const std::string cache = Environment("XDG_CACHE_HOME");
  return (cache.empty() ? Environment("HOME") + "/.cache" : cache) + "/sandlot/images";
}

Result<std::string> BaseImagePath(const ImageOptions& options) {
  const ImageCatalog catalog(options.directory);
  if (!options.name.empty()) return catalog.PathOfName(options.name);
  std::string recipe;
  for (const EmbeddedFile& file : RecipeFiles()) {
    recipe += fmt::format("{} {}\n{}", file.name, file.content.size(), file.content);
  }
  return catalog.PathFor(recipe);
}

Result<std::string> ImagePath(const ImageOptions& options) {
  std::string base = TRY(BaseImagePath(options));
  if (options.node.empty()) return base;
  const std::string node = options.node + "/bin/node";
  struct stat status{};
  if (::stat(node.c_str(), &status) != 0) return SystemError("find image.node's", node);
  // With no path in it, so that the image is still found after either directory has moved.
  return ImageCatalog(options.directory)
      .PathFor(fmt::format("{} node {} {}", ImageId(base), status.st_size, status.st_mtime));
}

Result<std::string> EnsureImage(const ImageOptions& options) {
  std::string path = TRY(ImagePath(options));
  if (Exists(path)) return path;
  const ImageCatalog catalog(options.directory);
  const std::string base = TRY(BaseImagePath(options));
  if (options.name.empty()) {
    TRY(catalog.Ensure(
        base, "the default image",
        std::bind_front(RunRecipe, "bootstrap", std::vector{options.debian_mirror})));
  }
  TRY(catalog.Ensure(path, fmt::format("{} with Node from {}", ImageId(base), options.node),
                     std::bind_front(RunRecipe, "add-node", std::vector{base, options.node})));
  return path;
}

}  // namespace sandlot
