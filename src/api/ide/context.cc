#include "api/ide/context.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kJsonThreads = 4;
constexpr MiB kSmallRequest{1};
constexpr MiB kMostHeld{256};

}  // namespace

ProxyContext::ProxyContext(Storage& storage, WorkspaceService& workspaces,
                           AgentProxyOptions options)
    : loop(workspaces.context().loop),
      storage(storage),
      workspaces(workspaces),
      options(std::move(options)),
      app(loop, this->options),
      workers(loop, kJsonThreads) {}

Result<WorkspaceRecord> ProxyContext::Find(const std::string& workspace) const {
  const Result<Project> project = storage.projects().Get(options.project);
  Result<WorkspaceRecord> record =
      project ? workspaces.Get(*project, workspace) : std::unexpected(project.error());
  if (!Is(record, ErrorKind::kNotFound)) return record;
  return Fail(fmt::format("the project {} (agent_proxy.project) has no such workspace",
                          Quoted(options.project)),
              ErrorKind::kWorkspaceFailed);
}

Result<std::unique_ptr<Stream>> ProxyContext::Call(const std::string& workspace,
                                                   const Json& call) const {
  return workspaces.Call(TRY(storage.projects().Get(options.project)), workspace, call);
}

Result<> Allowance::Cover(std::uint64_t size) {
  if (size <= std::max(size_, kSmallRequest.bytes())) return {};
  const std::uint64_t of_others = total_ - size_;
  if (of_others > 0 && of_others + size > kMostHeld.bytes()) {
    return Fail(
        fmt::format("editors' large requests hold {} MiB together; try again", kMostHeld.count),
        ErrorKind::kBusy);
  }
  total_ += size - std::exchange(size_, size);
  return {};
}

}  // namespace sandlot::ide
