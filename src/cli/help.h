// --help, and the wording that the man page shares with it.
#pragma once

#include <array>
#include <utility>

#include "cli/command_spec.h"

namespace sandlot {

inline constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kExitStatuses{{
    {"0", "It worked."},
    {"1", "It did its job, and has found a failure: of the code, the host or a workspace."},
    {"2", "It could not do its job, as with a wrong argument or setting, or no daemon."},
    {"other",
     "`workspace exec` and `shell` exit as their command does: with 124 after a "
     "timeout, and 128 plus its number after a signal."},
}};

std::string HelpFor(const CommandPath& path);

// The error lists the commands that there are.
Result<CommandPath> FindCommand(const Command& root, const std::vector<std::string>& words);

std::string FullName(const CommandPath& path);    // "sandlot workspace cp"
std::string Synopsis(const CommandPath& path);    // That, with its arguments.
std::string LabelOf(const Parameter& parameter);  // "--chat CHAT"
std::string ExplanationOf(const Parameter& parameter);

}  // namespace sandlot
