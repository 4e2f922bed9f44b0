// What the calls on files share: each runs on a thread, as the workspace's user.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "agent/agent.h"

namespace sandlot::agent {

// Its paths are joined to the chat's directory.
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

// Finishes the stream with the result of `work`.
using FileWork = std::function<Result<Json>(const FileRequest&)>;
Call OffTheLoop(Agent& agent, const FileWork& work, const Json& request, Stream& stream);

}  // namespace sandlot::agent
