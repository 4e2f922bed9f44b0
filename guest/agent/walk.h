// Walks a directory of the volume in the order of names, and follows no link.
#pragma once

#include <functional>
#include <set>

#include "agent/file_request.h"
#include "agent/volume.h"

namespace sandlot::agent {

struct Visit {
  int parent = -1;
  std::string name;
  std::string path;        // From the volume.
  unsigned char type = 0;  // As in a dirent.
};

struct WalkOptions {
  std::uint64_t depth = 128;
  std::set<std::string> excluded;  // Names.
};

// The request's `depth` and `exclude`.
WalkOptions WalkOptionsOf(const FileRequest& request);

// A directory comes before what is in it. One that cannot be opened counts as empty. Gives false as
// soon as `visit` does.
Result<bool> Walk(UniqueFd directory, const std::string& path, const WalkOptions& options,
                  const std::function<Result<bool>(const Visit&)>& visit);

UniqueFd OpenSubdirectory(int parent, const std::string& name);
std::string JoinPath(const std::string& directory, std::string_view name);

}  // namespace sandlot::agent
