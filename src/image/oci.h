// Images as archives that other tools read and write. Progress goes to stderr.
#pragma once

#include <string>

#include "base/files.h"
#include "image/catalog.h"

namespace sandlot {

inline constexpr std::string_view kImageRepository = "localhost/sandlot";

struct ImageExport {
  std::string Tag() const { return std::string(kImageRepository) + ":" + version; }

  std::string path;
  std::string version;
  std::string top_layer;  // A tar to lie over the image's one layer; or empty.
};

// Both write an OCI archive, which `docker load` takes too. The second also tags it with its id.
Result<> WriteImageArchive(const ImageExport& image, const ByteSink& sink,
                           const std::string& second_version = "");
Result<> ExportImage(const ImageExport& image, const std::string& file);

// Reads an OCI archive or what `docker save` wrote, checks its digests, and returns the image's
// path.
Result<std::string> ImportImage(const ImageCatalog& catalog, const std::string& file,
                                const std::string& name);

// This machine's, as OCI names it.
std::string_view OciArchitecture();

}  // namespace sandlot
