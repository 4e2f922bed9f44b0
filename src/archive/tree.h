// Between archives and directories. Modes, owners, times of change, both kinds of link, holes and
// pipes are kept; sockets, devices and extended attributes are not.
#pragma once

#include "archive/format.h"

namespace sandlot {

// Where an agent unpacks what is not yet in its place. It is never packed.
inline constexpr std::string_view kIncomingDirectory = ".sandlot-incoming";

// What is done about a mode that shuts the owner out, who is not root.
enum class Locked : std::uint8_t { kFail, kOpenMeanwhile };

// Follows no link. What vanishes meanwhile is left out.
Result<ArchiveTotals> PackTree(const std::string& directory, ByteSink sink,
                               Locked locked = Locked::kFail);

// Into the current directory, which should be empty. It writes through no link. Only root can
// give files to others.
enum class Owners : std::uint8_t { kOfArchive, kCaller };
Result<ArchiveTotals> UnpackTree(ByteSource source, Owners owners);

// Reads it all, and keeps nothing.
Result<ArchiveTotals> VerifyArchive(ByteSource source);

}  // namespace sandlot
