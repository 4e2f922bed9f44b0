// Paths within the volume. Links are followed as commands would follow them, but only as far as a
// descriptor that cannot be read or written. That is used only if it is on the volume's own mount,
// so no link and no race leads outside.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/json_writer.h"
#include "base/unique_fd.h"

namespace sandlot::agent {

// The start of the name that a new file has for a moment, on its way over an old one.
inline constexpr std::string_view kDraftPrefix = ".sandlot-draft-";

// As SystemError, with the kind that errno stands for.
std::unexpected<Error> FileError(std::string_view step, std::string_view path);

// All paths are relative to the volume, and empty for the volume itself. An absolute one is of a
// call with `anywhere`, and is kept out of /proc alone, where the agent would see its own insides.
Result<UniqueFd> Locate(const std::string& path);
Result<UniqueFd> OpenFile(const std::string& path);  // A regular one, for reading.
Result<UniqueFd> OpenFile(const UniqueFd& located, const std::string& shown);
Result<UniqueFd> OpenDirectory(const std::string& path);
Result<UniqueFd> MakeDirectories(const std::string& path);

// Of what Locate has found.
std::string RealPathOf(const UniqueFd& located);
bool IsDirectory(const UniqueFd& located);
bool IsOnVolume(const UniqueFd& located);

struct Entry {
  UniqueFd parent;
  std::string name;
};

// A link in the last place is the entry itself.
Result<Entry> FindEntry(const std::string& path);
Result<Entry> MakeRoomForEntry(const std::string& path);  // Makes the missing parents.
Result<Entry> FollowLinks(Entry entry, const std::string& path);

// A name by which this process can reach one of its descriptors.
std::string ProcPath(int fd);

// {"path", "name", "type", "size", "mode", "modified_at", "target"?}, and for an absolute path
// "owner", "group" and "created_at" too.
Result<Json> DescribeEntry(int parent, const std::string& name, const std::string& path);

}  // namespace sandlot::agent
