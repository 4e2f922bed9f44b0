#include "agent/file_request.h"

#include <fmt/core.h>
#include <sys/fsuid.h>

#include "agent/wide_path.h"

namespace sandlot::agent {
namespace {

constexpr Seconds kLongestCall{60};

}  // namespace

std::string FileRequest::Path(std::string_view member) const {
  std::string path = members[member].String();
  if (IsTrue(members["anywhere"])) return WidePath(path, variables);
  path = path.starts_with('/') ? path.substr(1) : base + path;
  if (path.ends_with('/')) path.pop_back();
  return path;
}

FileRequest FileRequestOf(const Agent& agent, const Json& request) {
  return {.members = request,
          .base = BaseOf(agent, request),
          .variables = IsTrue(request["expands"]) ? agent.environment : Variables()};
}

Result<> FileRequest::CheckWanted() const {
  if (!*is_abandoned && Clock::now() - start < kLongestCall) return {};
  return Fail(fmt::format("it takes over {:g} s; name a narrower path", kLongestCall.count()),
              ErrorKind::kTooLarge);
}

void ActAs(User user) {
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
}

Call OffTheLoop(Agent& agent, const FileWork& work, const Json& request, Stream& stream) {
  struct Working final : Operation {
    ~Working() override { *is_abandoned = true; }

    std::shared_ptr<std::atomic<bool>> is_abandoned;
    std::unique_ptr<Operation> work;
  };
  const FileRequest given = FileRequestOf(agent, request);
  auto working = std::make_unique<Working>();
  working->is_abandoned = given.is_abandoned;
  working->work = agent.workers.Run(
      [work, given, user = agent.user] {
        ActAs(user);
        return work(given);
      },
      [&stream](const Result<Json>& result) { stream.Finish(result); });
  return working;
}

}  // namespace sandlot::agent
