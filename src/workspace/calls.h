// Checks what a caller asks of a workspace's agent, and puts it as channel/agent.h describes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "workspace/options.h"

namespace sandlot {

using TextMembers = std::vector<std::pair<std::string, std::string>>;

// `name` is one of the table in calls.cc. `members` is an object or null, and `as_text` has more of
// them, from a path or a query.
Result<Json> MakeCall(const WorkspaceOptions& options, std::string_view name, const Json& members,
                      const TextMembers& as_text = {});

Result<Json> CheckCallSize(Json call);

Result<unsigned> ParseMode(std::string_view text);  // In octal.

// For an app, a user or a chat: any short text.
Result<> CheckOwnerName(std::string_view name, std::string_view what);

// Relative to the volume. No two chats share one.
std::string ChatDirectory(std::string_view chat);

// Without empty and "." parts. It starts with "/" if it was given from the volume's mount point.
Result<std::string> NormalizePath(std::string_view path);

}  // namespace sandlot
