// Each command returns its exit status, or an error for main to print.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/settings.h"

namespace sandlot {

// With `greet`, prints the address, the key and a first request once it is serving.
Result<int> ServeCommand(const Settings& settings, bool greet);

struct RunOptions {
  std::string file;
  std::string language;  // Empty to go by the file's extension.
  std::vector<std::string> inputs;
  std::optional<double> timeout_seconds;
};

Result<int> RunCommand(const Settings& settings, const RunOptions& options);

Result<int> DoctorCommand(const Settings& settings);

}  // namespace sandlot
