// Paths within the volume. Links are followed as commands would follow them, but only as far as a
// descriptor that cannot be read or written. That is used only if it is on the volume's own mount,
// so no link and no race leads outside.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <functional>
#include <string>

#include "agent/agent.h"
#include "base/json_writer.h"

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

// What a call on files is given. Its paths are joined to the chat's directory.
struct FileRequest {
  std::string Path(std::string_view member = "path") const;
  Json operator[](std::string_view member) const { return members[member]; }

  // Fails once the caller has left, or a minute has passed.
  Result<> CheckWanted() const;

  Json members;
  std::string base;
  Variables variables;  // For `expands`.
  std::shared_ptr<std::atomic<bool>> is_abandoned = std::make_shared<std::atomic<bool>>(false);
  Clock::time_point start = Clock::now();
};

FileRequest FileRequestOf(const Agent& agent, const Json& request);

// Makes the calling thread's file calls those of `user`.
void ActAs(User user);

// Calls `work` on a thread, as the workspace's user, and finishes the stream with its result.
using FileWork = std::function<Result<Json>(const FileRequest&)>;
Call OffTheLoop(Agent& agent, const FileWork& work, const Json& request, Stream& stream);

}  // namespace sandlot::agent
