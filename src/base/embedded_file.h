// A file that the build put into the binary; see cmake/Embed.cmake.
#pragma once

#include <string_view>

namespace sandlot {

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

}  // namespace sandlot
