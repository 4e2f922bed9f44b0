// The operator's own key, which opens the default project. There is no default one.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

// SANDLOT_API_KEY if that is set; otherwise the one kept in the data directory, made on first use.
Result<std::string> LoadApiKey(const std::string& data_dir);

// The same for a client, which makes none.
Result<std::string> ReadApiKey(const std::string& data_dir);

}  // namespace sandlot
