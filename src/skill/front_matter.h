// The YAML at the start of a SKILL.md.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct FrontMatter {
  std::string name;
  std::string description;
};

inline constexpr std::size_t kLargestFrontMatter = 64 << 10;

// `text` may be only that much of the start of the file.
Result<FrontMatter> ParseFrontMatter(std::string_view text);

}  // namespace sandlot
