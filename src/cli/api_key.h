// The operator's own two keys. There are no default ones.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

struct KeySource {
  const char* variable;
  std::string_view file;  // In the data directory.
  std::string_view event;
};
inline constexpr KeySource kApiKey{"SANDLOT_API_KEY", "api-key", "api_key_created"};
inline constexpr KeySource kRootKey{"SANDLOT_ROOT_KEY", "root-key", "root_key_created"};

// The variable's if that is set; otherwise the file's, which is made on first use.
Result<std::string> LoadKey(const KeySource& source, const std::string& data_dir);

// The same for a client, which makes none.
Result<std::string> ReadKey(const KeySource& source, const std::string& data_dir);

}  // namespace sandlot
