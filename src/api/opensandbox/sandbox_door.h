// What OpenSandbox's routes have in common: the key, the shape of errors, and the way to a sandbox.
#pragma once

#include "api/opensandbox/sandboxes.h"
#include "api/preview/previews.h"
#include "http/router.h"

namespace sandlot {

inline constexpr std::uint16_t kExecdPort = 44772;
inline constexpr std::uint16_t kEgressPort = 18080;

// {"code", "message"}. The SDK takes an error without a body for a success.
HttpResponse SandboxRefusal(unsigned status, std::string_view code, std::string_view message);

// For an error of ours that has no code of its own. What is missing is taken to be the sandbox.
HttpResponse RefuseInSandbox(const Error& error);

// Responds at once.
Handled Reply(Respond& respond, HttpResponse response);

// Responds with no body, or with the error.
Done<> ThenReply(Respond respond, unsigned status);

const Project& SandboxCaller(const HttpRequest& request);

class SandboxDoor {
 public:
  using Handler = std::function<Handled(SandboxDoor&, HttpRequest, Respond)>;

  struct Options {
    std::string api_key;  // Opens the default project.
    std::vector<std::string> host_paths;
  };

  // Adds all the routes, those of FastGPT's volume manager too.
  SandboxDoor(Router& router, Storage& storage, WorkspaceService& workspaces,
              const Previews& previews, Options options);

  // Each adds a route that needs a key, with "/v1" before it and without.
  void Add(std::string method, std::string path, Handler handle);
  // Beneath a port of a sandbox, which must exist and not be paused. Its id is the first capture.
  void AddInside(std::string_view port, Route route);
  void AddExecd(std::string method, std::string path, Handler handle);

  // The one whose id is the first capture.
  Result<SandboxRecord> SandboxOf(const HttpRequest& request) const;
  Result<std::unique_ptr<Stream>> Call(const HttpRequest& request, const Json& call) const;

  Result<Project> Authenticate(std::string_view key) const;

  Router& router() const { return router_; }
  Workers& workers() const { return storage_.workers(); }
  EventLoop& loop() const { return workspaces_.context().loop; }
  WorkspaceService& workspaces() const { return workspaces_; }
  Sandboxes& sandboxes() { return sandboxes_; }
  const Previews& previews() const { return previews_; }
  const std::vector<std::string>& host_paths() const { return options_.host_paths; }

 private:
  Result<> Admit(HttpRequest& request) const;
  void AddTwice(Route route) const;

  Router& router_;
  Storage& storage_;
  WorkspaceService& workspaces_;
  const Previews& previews_;
  Options options_;
  Sandboxes sandboxes_;
};

HttpResponse DescribeSandbox(const SandboxRecord& sandbox, unsigned status = 200);

// Each is in the source file of its name.
Handled CreateSandbox(SandboxDoor& door, HttpRequest request, Respond respond);
void AddLifecycleRoutes(SandboxDoor& door);
void AddExecdCommandRoutes(SandboxDoor& door);
void AddExecdFileRoutes(SandboxDoor& door);
void AddExecdUploadRoute(SandboxDoor& door);
void AddExecdMetricsRoutes(SandboxDoor& door);
void AddPolicyRoutes(SandboxDoor& door);
void AddPortRoutes(SandboxDoor& door);
void AddVolumeRoutes(SandboxDoor& door);

}  // namespace sandlot
