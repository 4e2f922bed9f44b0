// Images as archives that other tools read and write. Progress goes to stderr.
#pragma once

#include <string>

#include "base/files.h"
#include "image/catalog.h"

namespace sandlot {

struct ImageExport {
  std::string Tag() const { return "localhost/sandlot:" + version; }

  std::string path;
  std::string version;
  std::string top_layer;  // A tar to lie over the image's one layer; or empty.
};

// Both write an OCI archive, which `docker load` takes too.
Result<> WriteImageArchive(const ImageExport& image, const ByteSink& sink);
Result<> ExportImage(const std::string& path, const std::string& file);

// Reads an OCI archive or what `docker save` wrote, checks its digests, and returns the image's
// path.
Result<std::string> ImportImage(const ImageCatalog& catalog, const std::string& file,
                                const std::string& name);

// This machine's, as OCI names it.
std::string_view OciArchitecture();

}  // namespace sandlot
