// Tab in a shell. The scripts know no command: they ask `sandlot __complete WORD...`.
#pragma once

#include "cli/command_spec.h"

namespace sandlot {

inline constexpr std::string_view kCompletionRequest = "__complete";

// For bash or zsh.
std::string CompletionScript(std::string_view shell);

// What the last word may become, one to a line. With none, the shell offers files.
std::string Completions(const Command& root, std::vector<std::string> words);

}  // namespace sandlot
