// Between archives and directories. Modes, owners, times of change, both kinds of link, holes and
// pipes are kept; sockets, devices and extended attributes are not.
#pragma once

#include "archive/format.h"

namespace sandlot {

// Where an agent unpacks what is not yet in its place. It is never packed.
inline constexpr std::string_view kIncomingDirectory = ".sandlot-incoming";

// What is done about a mode that shuts the owner out, who is not root.
enum class Locked : std::uint8_t { kFail, kOpenMeanwhile };

// A whole disk has an overlay's upper layer, and so keeps whiteouts, users' extended attributes and
// ACLs too.
enum class Tree : std::uint8_t { kFiles, kWholeDisk };

// Follows no link. What vanishes meanwhile is left out.
Result<ArchiveTotals> PackTree(const std::string& directory, ByteSink sink,
                               Locked locked = Locked::kFail, Tree tree = Tree::kFiles);

// Packs the open, regular files that `list` adds, under the paths that it gives them.
using AddFile = std::function<Result<>(const std::string& path, int file)>;
Result<ArchiveTotals> PackFiles(ByteSink sink, const std::function<Result<>(const AddFile&)>& list);

// Into the current directory, which should be empty. It writes through no link. Only root can
// give files to others.
enum class Owners : std::uint8_t { kOfArchive, kCaller };
Result<ArchiveTotals> UnpackTree(ByteSource source, Owners owners, Tree tree = Tree::kFiles);

// Reads it all, and keeps nothing.
Result<ArchiveTotals> VerifyArchive(ByteSource source);

}  // namespace sandlot
