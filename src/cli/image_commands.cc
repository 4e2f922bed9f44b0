#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "backend/container/guest_image.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/served_image.h"
#include "cli/table.h"
#include "image/oci.h"
#include "image/tar_writer.h"
#include "workspace/records.h"

namespace sandlot {
namespace {

Result<std::string> SizeOf(const std::string& path) {
  std::uint64_t bytes = 0;
  TRY(WalkTree(path, [&bytes](const std::string&, const struct stat& status) {
    if (S_ISREG(status.st_mode)) bytes += status.st_size;
    return Result<>();
  }));
  return fmt::format("{} MiB", bytes >> 20U);
}

}  // namespace

Result<int> BuildImageCommand(const Settings& settings, const ImageCommandOptions& /*options*/) {
  const std::string path = TRY(EnsureLayeredImage(PlanOf(settings)));
  fmt::print("{}\n", path);
  return 0;
}

Result<int> ListImagesCommand(const Settings& settings, const ImageCommandOptions& /*options*/) {
  const ImageCatalog catalog(settings.image.directory);
  const std::string configured = LayeredImagePath(PlanOf(settings)).value_or("");
  const std::vector<ImageEntry> images = TRY(catalog.List());
  Table table{{"ID", "NAME", "STATE", "SIZE", "CREATED", "WHAT"}};
  for (const ImageEntry& image : images) {
    const std::string path = catalog.PathOf(image.id);
    std::vector<std::string_view> states;
    if (path == configured) states.emplace_back("configured");
    if (IsPinned(path)) states.emplace_back("serving");
    const auto listed = [](const auto& words) {
      return words.empty() ? "-" : fmt::format("{}", fmt::join(words, ","));
    };
    table.push_back({image.id, listed(image.names), listed(states), SizeOf(path).value_or("?"),
                     FormatTime(image.created_at), image.description});
  }
  PrintTable(table);
  return 0;
}

Result<int> ExportImageCommand(const Settings& settings, const ImageCommandOptions& options) {
  const ImageExport image =
      TRY(WithGuestLayer(TRY(EnsureLayeredImage(PlanOf(settings))), Tmp::kDirectory));
  TRY(ExportImage(image, options.file));
  fmt::print(stderr, "Its name is {}\n", image.Tag());
  return 0;
}

Result<int> ImportImageCommand(const Settings& settings, const ImageCommandOptions& options) {
  std::string name = options.name;
  if (name.empty()) {
    name = std::filesystem::path(options.file == "-" ? "imported" : options.file).filename();
    name = name.substr(0, name.find('.', 1));
    std::ranges::replace_if(name, [](const char& c) { return !CheckImageName({&c, 1}); }, '-');
  }
  const std::string path =
      TRY(ImportImage(ImageCatalog(settings.image.directory), options.file, name));
  fmt::print("{}\n", path);
  fmt::print(stderr, "To use it, set image.name = \"{}\".\n", name);
  return 0;
}

Result<int> PruneImagesCommand(const Settings& settings, const ImageCommandOptions& options) {
  const ImageCatalog catalog(settings.image.directory);
  std::set<std::string> keep{LastServedImage(settings)};
  keep.insert(TRY(BaseImagePath(settings.image)));
  keep.insert(TRY(ImagePath(settings.image)));
  keep.insert(TRY(LayeredImagePath(PlanOf(settings))));
  const std::vector<ImageEntry> images = TRY(catalog.List());
  for (const ImageEntry& image : images) {
    // Unlike the others, these cannot be made again from the settings.
    if (!image.names.empty() && !options.all) keep.insert(catalog.PathOf(image.id));
  }
  if (!settings.storage.database.empty() || Exists(settings.storage.directory + "/sandlot.db")) {
    const auto database = TRY(OpenDatabase(settings.storage));
    const std::vector<std::string> pinned = TRY(WorkspaceRecords(*database).ImagesInUse());
    for (const std::string& id : pinned) keep.insert(catalog.PathOf(id));
  }
  const std::vector<std::string> removed = TRY(catalog.Prune(keep));
  for (const std::string& id : removed) fmt::print("removed {}\n", id);
  return 0;
}

}  // namespace sandlot
