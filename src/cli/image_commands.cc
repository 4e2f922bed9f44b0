#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "backend/container/guest_image.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/served_image.h"
#include "image/oci.h"
#include "image/tar_writer.h"
#include "workspace/records.h"

namespace sandlot {
namespace {

Result<std::uint64_t> SizeOf(const std::string& path) {
  std::uint64_t bytes = 0;
  TRY(WalkTree(path, [&bytes](const std::string&, const struct stat& status) {
    if (S_ISREG(status.st_mode)) bytes += status.st_size;
    return Result<>();
  }));
  return bytes;
}

// The object is left open.
JsonWriter ImageResult(const std::string& path) {
  JsonWriter json;
  json.BeginObject().Member("id", ImageId(path)).Member("path", ToUtf8(path));
  return json;
}

}  // namespace

Result<int> BuildImageCommand(const Settings& settings, const ImageCommandOptions& /*options*/,
                              const Output& output) {
  const std::string path = TRY(EnsureImageAloud(settings));
  return output.Finish(ImageResult(path).EndObject().TakeJson(), path + "\n");
}

Result<int> ListImagesCommand(const Settings& settings, const ImageCommandOptions& /*options*/,
                              const Output& output) {
  const ImageCatalog catalog(settings.image.directory);
  const std::string configured = LayeredImagePath(PlanOf(settings)).value_or("");
  const std::vector<ImageEntry> images = TRY(catalog.List());
  Table table{{"ID", "NAME", "STATE", "SIZE", "CREATED", "WHAT"}};
  std::vector<Json> items;
  for (const ImageEntry& image : images) {
    const std::string path = catalog.PathOf(image.id);
    std::vector<std::string_view> states;
    if (path == configured) states.emplace_back("configured");
    const bool is_serving = IsPinned(path);
    if (is_serving) states.emplace_back("serving");
    const auto listed = [](const auto& words) {
      return words.empty() ? "-" : fmt::format("{}", fmt::join(words, ","));
    };
    const Result<std::uint64_t> size = SizeOf(path);
    table.push_back({image.id, listed(image.names), listed(states),
                     size ? fmt::format("{} MiB", *size >> 20U) : "?", FormatTime(image.created_at),
                     image.description});
    JsonWriter json;
    json.BeginObject().Member("id", image.id).Key("names").Array(image.names);
    json.Member("configured", path == configured).Member("serving", is_serving);
    if (size) json.Member("size", *size);
    json.Member("created_at", FormatTime(image.created_at));
    items.push_back(json.Member("description", ToUtf8(image.description)).EndObject().TakeJson());
  }
  return output.Finish(Listing("images", items), FormatTable(table));
}

Result<int> ExportImageCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output) {
  TRY(output.CheckArchiveTarget(options.file));
  const ImageExport image = TRY(WithGuestLayer(TRY(EnsureImageAloud(settings)), Tmp::kDirectory));
  TRY(ExportImage(image, options.file));
  fmt::print(stderr, "Its name is {}\n", image.Tag());
  JsonWriter json;
  json.BeginObject().Member("path", ToUtf8(options.file)).Member("name", image.Tag());
  return output.Finish(json.EndObject().TakeJson());
}

Result<int> ImportImageCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output) {
  std::string name = options.name;
  if (name.empty()) {
    name = std::filesystem::path(options.file == "-" ? "imported" : options.file).filename();
    name = name.substr(0, name.find('.', 1));
    std::ranges::replace_if(name, [](const char& c) { return !CheckImageName({&c, 1}); }, '-');
  }
  const std::string path =
      TRY(ImportImage(ImageCatalog(settings.image.directory), options.file, name));
  TRY(output.Finish(ImageResult(path).Member("name", name).EndObject().TakeJson(), path + "\n"));
  fmt::print(stderr, "To use it, set image.name = \"{}\".\n", name);
  return 0;
}

Result<int> PruneImagesCommand(const Settings& settings, const ImageCommandOptions& options,
                               const Output& output) {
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
  std::string text;
  for (const std::string& id : removed) text += fmt::format("removed {}\n", id);
  return output.Finish(
      JsonWriter().BeginObject().Key("removed").Array(removed).EndObject().TakeJson(), text);
}

}  // namespace sandlot
