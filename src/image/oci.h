// Images as archives that other tools read and write. Progress goes to stderr.
#pragma once

#include <string>

#include "image/catalog.h"

namespace sandlot {

// Writes an OCI archive with one layer, which `docker load` takes too.
Result<> ExportImage(const std::string& path, const std::string& file);

// Reads an OCI archive or what `docker save` wrote, checks its digests, and returns the image's
// path.
Result<std::string> ImportImage(const ImageCatalog& catalog, const std::string& file,
                                const std::string& name);

// This machine's, as OCI names it.
std::string_view OciArchitecture();

}  // namespace sandlot
