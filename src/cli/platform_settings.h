// `--as`: turns FastGPT's or Dify's own settings into ours. docs/fastgpt.md and docs/dify.md list
// them.
#pragma once

#include "cli/settings.h"

namespace sandlot {

inline constexpr std::array kPlatformNames{"fastgpt", "dify"};

// From the current directory, as Dify's sandbox has it.
inline constexpr const char* kDifyRequirements = "dependencies/python-requirements.txt";

// These two come before and after our own settings are applied.
Result<> ReadPlatform(const std::string& name, const std::vector<std::string>& environment,
                      Settings& settings);
void CompletePlatform(Settings& settings);

}  // namespace sandlot
