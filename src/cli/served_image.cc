#include "cli/served_image.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "image/catalog.h"

namespace sandlot {
namespace {

std::string MemoryPath(const Settings& settings) { return settings.storage.directory + "/image"; }

}  // namespace

Result<std::string> EnsureImageAloud(const Settings& settings) {
  const LayerPlan plan = PlanOf(settings);
  if (!Exists(TRY(LayeredImagePath(plan))))
    fmt::print(stderr, "Building the guest image. This is done once, and can take minutes.\n");
  return EnsureLayeredImage(plan);
}

std::string LastServedImage(const Settings& settings) {
  const std::string id(Trim(ReadFile(MemoryPath(settings)).value_or("")));
  const std::string path = ImageCatalog(settings.image.directory).PathOf(id);
  return !id.empty() && Exists(path) ? path : "";
}

Result<ServedImage> ServedImage::Choose(const Settings& settings) {
  const LayerPlan plan = PlanOf(settings);
  // A wrong setting stops start-up; only a failed installation is survived.
  if (!Exists(TRY(LayeredImagePath(plan)))) TRY(EnsureImage(settings.image));
  const Result<std::string> wanted = EnsureLayeredImage(plan);
  ServedImage image{.path = wanted.value_or(LastServedImage(settings))};
  // Dify's own sandbox serves whatever becomes of its packages.
  if (image.path.empty() && settings.platform.name == "dify")
    image.path = TRY(ImagePath(settings.image));
  if (image.path.empty()) TRY(wanted);
  if (!wanted) {
    image.packages_error = ToUtf8(wanted.error().message);
    Log(LogLevel::kError, "packages_failed")
        .With("cause", image.packages_error)
        .With("serving", ImageId(image.path));
  }
  image.entry.id = ImageId(image.path);
  const Result<std::vector<ImageEntry>> known = ImageCatalog(settings.image.directory).List();
  for (const ImageEntry& entry : known.value_or(std::vector<ImageEntry>())) {
    if (entry.id == image.entry.id) image.entry = entry;
  }
  TRY(CreateDirectories(settings.storage.directory));
  image.memory = TRY(Open(MemoryPath(settings), O_WRONLY | O_CREAT));
  return image;
}

// Ids are all of one length, and in place the write needs no room on the disk.
void ServedImage::Remember() const {
  std::ignore = WriteAll(memory.get(), ImageId(path) + "\n", "");
}

Json ServedImage::Describe() const {
  JsonWriter json;
  json.BeginObject().Member("id", ImageId(path));
  if (!packages_error.empty()) json.Member("packages_error", packages_error);
  return json.EndObject().TakeJson();
}

}  // namespace sandlot
