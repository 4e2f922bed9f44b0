#include "packages/packages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/process.h"
#include "image/catalog.h"
#include "image/tar_writer.h"
#include "packages/installation.h"

namespace sandlot {
namespace {

std::string Describe(const std::string& base, const PackageOptions& packages) {
  std::string text = ImageId(base);
  for (const auto& [tool, names] :
       {std::pair("apt", packages.apt), {"pip", packages.pip}, {"npm", packages.npm}}) {
    if (!names.empty()) text += fmt::format(" + {}: {}", tool, fmt::join(names, " "));
  }
  return text;
}

// By content, since a rebuilt wheel keeps its name and a copied one loses its time.
Result<std::string> HashDirectory(const std::string& directory) {
  Sha256 hash;
  if (directory.empty()) return hash.TakeHex();
  TRY(WalkTree(directory, [&](const std::string& path, const struct stat& status) -> Result<> {
    if (!S_ISREG(status.st_mode)) return {};
    hash.Add(fmt::format("{} {}\n", path, status.st_size));
    const UniqueFd file = TRY(Open(directory + "/" + path, O_RDONLY));
    return hash.AddFile(file.get(), path);
  }));
  return hash.TakeHex();
}

}  // namespace

Result<std::string> LayeredImagePath(const LayerPlan& plan) {
  std::string base = TRY(ImagePath(plan.image));
  if (plan.packages.empty()) return base;
  const std::string local = TRY(HashDirectory(plan.packages.directory));
  return ImageCatalog(plan.image.directory).PathFor(Describe(base, plan.packages) + "\n" + local);
}

Result<std::string> EnsureLayeredImage(const LayerPlan& plan) {
  std::string path = TRY(LayeredImagePath(plan));
  if (Exists(path)) return path;
  const std::string base = TRY(EnsureImage(plan.image));
  const auto fill = [&](const std::string& scratch) -> Result<> {
    TRY(LinkImage(base, scratch + "/root"));
    // In a process of its own, since making jails changes the caller's namespaces.
    const Result<> installed =
        TRY(Child::Fork([&] { return Install(plan, base, scratch + "/root"); })).Wait();
    if (!installed) return Fail("cannot install the packages: " + installed.error().message);
    return {};
  };
  TRY(ImageCatalog(plan.image.directory).Ensure(path, Describe(base, plan.packages), fill));
  return path;
}

}  // namespace sandlot
