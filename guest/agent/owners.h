// The names of users and groups, from the workspace's own tables.
#pragma once

#include <optional>
#include <string>

namespace sandlot::agent {

inline constexpr const char* kUserTable = "/etc/passwd";
inline constexpr const char* kGroupTable = "/etc/group";

// The number, if it has no name.
std::string NameOfOwner(const char* table, unsigned id);

// Takes a number too.
std::optional<unsigned> IdOfOwner(const char* table, std::string_view name);

}  // namespace sandlot::agent
