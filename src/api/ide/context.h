// What all the proxy's connections share.
#pragma once

#include <atomic>
#include <map>

#include "api/ide/app_client.h"
#include "project/storage.h"
#include "workspace/workspace_service.h"

namespace sandlot::ide {

class Sandbox;

struct ProxyContext {
  ProxyContext(Storage& storage, WorkspaceService& workspaces, AgentProxyOptions options);

  // Of one that FastGPT has named. If there is none, that is not the browser's fault.
  Result<WorkspaceRecord> Find(const std::string& workspace) const;
  Result<std::unique_ptr<Stream>> Call(const std::string& workspace, const Json& call) const;

  EventLoop& loop;
  Storage& storage;
  WorkspaceService& workspaces;
  AgentProxyOptions options;
  std::map<std::string, std::weak_ptr<Sandbox>> sandboxes;  // Those that sockets are open to.
  std::atomic<std::uint64_t> held_bytes = 0;                // By every Allowance.
  AppClient app;
  Workers workers;  // For large JSON. Last, since its work uses the rest.
};

// One request's share of the memory that all large ones may hold together.
class Allowance {
 public:
  explicit Allowance(ProxyContext& context) : total_(context.held_bytes) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { total_ -= size_; }

  // Grows it to `size`. A small request is never refused, nor one that is the only large one.
  Result<> Cover(std::uint64_t size);

 private:
  std::atomic<std::uint64_t>& total_;
  std::uint64_t size_ = 0;
};

}  // namespace sandlot::ide
