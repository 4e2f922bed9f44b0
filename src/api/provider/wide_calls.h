// Calls on an agent that may reach all of a workspace's files; see channel/agent.h.
#pragma once

#include "base/json_writer.h"
#include "workspace/settings.h"

namespace sandlot {

enum class Paths : std::uint8_t { kLiteral, kExpanded };

// Leaves the object open. `paths` are the names of members, and their values.
Result<JsonWriter> BeginWideCall(
    std::string_view name, Paths how,
    std::initializer_list<std::pair<std::string_view, std::string>> paths);

// Leaves the object open. A timeout of 0 is none.
JsonWriter BeginCommandCall(const std::string& script, Seconds timeout, std::uint64_t output_bytes);

// Closes it, and refuses one that is too large for a channel.
Result<Json> EndCall(JsonWriter& call);

// For a shell to run as a program and its arguments.
std::string ShellWords(const std::vector<std::string>& words);

}  // namespace sandlot
