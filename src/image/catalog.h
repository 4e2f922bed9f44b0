// The directory of images. An image is a root file system named after what it was made from, and is
// never changed once it is there, so any number of daemons can share it.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "base/wall_time.h"

namespace sandlot {

struct ImageEntry {
  // For another process. The description is left out.
  std::string ToLine() const;
  static ImageEntry FromLine(std::string_view line);

  std::string id;
  std::string description;
  std::vector<std::string> names;  // Only imported images have any.
  WallTime created_at;
};

class ImageCatalog {
 public:
  explicit ImageCatalog(std::string directory) : directory_(std::move(directory)) {}

  // Where the image made from `recipe` is, or would be.
  std::string PathFor(std::string_view recipe) const;
  std::string PathOf(std::string_view id) const { return directory_ + "/" + std::string(id); }
  Result<std::string> PathOfName(const std::string& name) const;

  // Waits until nobody else is changing the catalog, then gives `work` an empty directory, which is
  // removed afterwards.
  Result<> WithScratch(const std::function<Result<>(const std::string& scratch)>& work) const;

  // These two belong within WithScratch. The image appears whole and on disk, or not at all.
  Result<> Publish(const std::string& root, const std::string& path,
                   std::string_view description) const;
  Result<> Name(const std::string& path, const std::string& name) const;

  // Unless the image is there, has `fill` make SCRATCH/root, and publishes that.
  Result<> Ensure(const std::string& path, std::string_view description,
                  const std::function<Result<>(const std::string& scratch)>& fill) const;

  Result<std::vector<ImageEntry>> List() const;

  // Removes all but `keep` (paths) and those that are pinned, and returns their ids.
  Result<std::vector<std::string>> Prune(const std::set<std::string>& keep) const;

  const std::string& directory() const { return directory_; }

 private:
  std::string directory_;
};

Result<> CheckImageName(std::string_view name);
std::string ImageId(const std::string& path);

// Keeps an image from being pruned until the descriptor is closed.
Result<UniqueFd> PinImage(const std::string& path);
bool IsPinned(const std::string& path);

// Makes `copy`, whose files are the image's own. They must be replaced, never written to.
Result<> LinkImage(const std::string& path, const std::string& copy);

}  // namespace sandlot
