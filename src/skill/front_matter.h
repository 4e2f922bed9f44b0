// The YAML at the start of a SKILL.md.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct FrontMatter {
  std::string name;
  std::string description;
};

// `text` may be only the start of the file.
Result<FrontMatter> ParseFrontMatter(std::string_view text);

}  // namespace sandlot
