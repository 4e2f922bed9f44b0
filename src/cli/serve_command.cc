#include <fmt/core.h>

#include <cstdio>
#include <list>

#include "api/console/console_routes.h"
#include "api/devbox/devbox_api.h"
#include "api/ide/agent_proxy.h"
#include "api/mcp/mcp_api.h"
#include "api/native/native_api.h"
#include "api/opensandbox/sandbox_door.h"
#include "base/await.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/api_key.h"
#include "cli/commands.h"
#include "cli/platform_doors.h"
#include "cli/served_image.h"
#include "cli/service_manager.h"
#include "cli/services.h"
#include "cli/workspace_host.h"
#include "http/listener.h"
#include "http/server.h"
#include "jail/identity.h"

namespace sandlot {
namespace {

void Greet(std::string_view address, std::string_view api_key) {
  fmt::print(R"(
Sandlot is serving at http://{0} (open that in a browser for its console)
API key: {1}

Try it:

curl http://{0}/v1/runs -H 'Authorization: Bearer {1}' -d '{{
  "language": "python",
  "code": "def run(inputs):\n    return {{\"greeting\": \"Hello, \" + inputs.name}}",
  "inputs": {{"name": "world"}}
}}'

)",
             address, api_key);
  std::ignore = std::fflush(stdout);
}

// Returns each language's version. An operator's own image need not have both.
Result<std::map<Language, std::string>> ProveLanguages(const Settings& settings, Engine& engine,
                                                       RunService& runs) {
  std::map<Language, std::string> versions;
  for (const Language language : {Language::kPython, Language::kJavaScript}) {
    const Result<std::string> version = engine.Prove(language);
    const bool is_last_hope =
        language == Language::kJavaScript && versions[Language::kPython].empty();
    if (!version && (settings.image.name.empty() || is_last_hope)) TRY(version);
    if (!version) {
      Log(LogLevel::kWarning, "language_missing").With("cause", ToUtf8(version.error().message));
      runs.MarkMissing(language);
    }
    versions[language] = version.value_or("");
  }
  return versions;
}

// What the launchers must know of the database, which may not be open when they are forked.
struct Footprint {
  std::set<std::string> workspace_backends;
  Ownership ownership;
};

Result<Footprint> FindFootprint(const Settings& settings) {
  const std::unique_ptr<Database> database = TRY(OpenDatabase(settings.storage));
  Footprint found{.workspace_backends{settings.workspaces.backend}};
  std::set<std::string>& backends = found.workspace_backends;
  // One that is no longer wanted must still give up its workspaces.
  const Names in_use = TRY(WorkspaceRecords(*database).BackendsInUse());
  for (const Names& names : {settings.workspaces.backends, in_use})
    backends.insert(names.begin(), names.end());
  if (settings.runs_backend == "native" && backends == std::set<std::string>{"native"})
    return found;
  found.ownership.owner = TRY(InstanceOf(settings.storage.directory));
  found.ownership.store = TRY(StoreIdOf(*database));
  return found;
}

// An engine that is away may come back, and is not made to start a workspace for each replica.
void CheckWorkspaceBackend(const Settings& settings, WorkspaceService& workspaces) {
  const WorkspaceContext& context = workspaces.context();
  const Result<WorkspaceBackend*> backend = context.backends.at(context.options.backend);
  Result<> proven;
  if (backend && !(*backend)->capabilities().is_local) {
    const Result<Names> disks =
        Await<Names>(context.loop, std::bind_front(&WorkspaceBackend::ListDisks, *backend));
    if (!disks) proven = std::unexpected(disks.error());
  } else if (const auto usable = context.UsableBackend(context.options.backend);
             backend && !usable) {
    proven = std::unexpected(usable.error());
  } else if (proven = ProveWorkspaces(context); !proven) {
    workspaces.MarkUnavailable(proven.error().message);
  }
  if (proven) return;
  Log(settings.workspaces.enabled ? LogLevel::kWarning : LogLevel::kInfo, "workspaces_unavailable")
      .With("cause", ToUtf8(proven.error().message));
}

Result<OperatorKeys> LoadKeys(const Settings& settings) {
  OperatorKeys keys{.api = TRY(LoadKey(kApiKey, settings.storage.directory))};
  keys.root = TRY(LoadKey(kRootKey, settings.storage.directory));
  if (keys.root == keys.api) return Fail("the root key must not be the API key");
  return keys;
}

// It has no socket if they share the API's.
Result<Listener> ListenForPreviews(const Settings& settings, const Listener& api) {
  if (settings.previews.share_api_origin) return Listener{.port = api.port, .address = api.address};
  const std::string& chosen = settings.previews.listen;
  return Listen(chosen.empty() ? api.address.substr(0, api.address.rfind(':')) + ":0" : chosen,
                "previews.listen");
}

// Tests hold each of these to its key and its project, and against the OpenAPI description.
void LogRoutes(std::string_view listener, const Router& router) {
  for (const Route& route : router.routes()) {
    Log(LogLevel::kDebug, "route")
        .With("listener", listener)
        .With("method", route.method)
        .With("path", route.path)
        .With("by_host", route.is_for_host != nullptr);
  }
}

// Lets what was accepted finish, with or without a connection, and then stops the loop.
class Shutdown {
 public:
  Shutdown(EventLoop& loop, HttpServer& server, const NativeApi& api, RunService& runs)
      : loop_(loop), server_(server), api_(api), runs_(runs), deadline_(loop), poll_(loop) {}

  // A second call only shortens the patience.
  void Begin(Seconds patience) {
    deadline_.Start(patience, [this] { runs_.BeginShutdown(); });
    server_.Drain(patience, [this] { StopWhenIdle(); });
  }

 private:
  void StopWhenIdle() {
    if (api_.idle() || !deadline_.pending()) return loop_.Stop();
    poll_.Start(Milliseconds(20), [this] { StopWhenIdle(); });
  }

  EventLoop& loop_;
  HttpServer& server_;
  const NativeApi& api_;
  RunService& runs_;
  Timer deadline_;
  Timer poll_;
};

}  // namespace

Result<int> ServeCommand(const Settings& settings, bool greet) {
  TRY(AgentProxy::Check(settings.agent_proxy));
  UniqueFd lock = TRY(LockDataDirectory(settings.storage.directory));
  const ServedImage image = TRY(ServedImage::Choose(settings));
  const Footprint footprint = TRY(FindFootprint(settings));
  const std::unique_ptr<Engine> engine =
      TRY(Engine::Start(settings, image.path, footprint.ownership, Engine::Use::kDaemon));
  EventLoop& loop = engine->loop();
  const WorkspaceHost workspace_host(loop, settings, image.path, footprint.ownership,
                                     footprint.workspace_backends);
  const std::unique_ptr<Services> services =
      TRY(Services::Open(*engine, settings, std::move(lock), workspace_host.backends()));
  const OperatorKeys keys = TRY(LoadKeys(settings));
  Listener listener = TRY(Listen(settings.listen, "server.listen"));
  TRY(CheckPlatform(settings, listener));
  Listener preview_listener = TRY(ListenForPreviews(settings, listener));
  for (const std::uint16_t own :
       {listener.port, preview_listener.port, services->storage().replicas().port()})
    services->dialer().AddOwnPort(own);
  TRY(DropDaemonPrivileges(settings.first_host_id));
  LogInBackground();

  if (engine->is_basic())
    Log(LogLevel::kWarning, "basic_isolation").With("gives_up", kWhatBasicGivesUp);
  if (settings.runs_backend == "lambda" && !settings.aws.accept_open_network)
    Log(LogLevel::kWarning, "runs_refused").With("cause", kWhyLambdaRefusesRuns);
  engine->Warm();
  auto versions = TRY(ProveLanguages(settings, *engine, services->runs()));
  CheckWorkspaceBackend(settings, services->workspaces());
  TRY(services->workspaces().Recover());
  image.Remember();
  services->Sweep();

  Router router;
  Router preview_router;
  Router& guests_router = preview_listener.socket ? preview_router : router;
  // Before the previews, whose last route takes every path, and the servers, which it must outlive.
  AgentProxy agent_proxy(router, guests_router, services->storage(), services->workspaces(),
                         settings.agent_proxy);
  const Previews previews(guests_router, preview_listener.port, settings.previews,
                          services->storage(), services->workspaces());
  // Its connections need no key, so they must not use up the API's. A shutdown does not wait for
  // them.
  std::optional<HttpServer> preview_server;
  if (preview_listener.socket) {
    preview_server.emplace(loop, std::move(preview_listener.socket), preview_router,
                           settings.limits.request, engine->capacity().connections / 4);
  }
  NativeApi api(router, services->runs(), services->workspaces(), previews, engine->lambda(), keys,
                image.Describe(), image.entry);
  const PlatformDoors platforms(router, services->runs(), *engine, settings, image, keys.api);
  McpApi mcp(router, services->storage(), services->workspaces(), previews, keys.api);
  SandboxDoor opensandbox(router, services->storage(), services->workspaces(), previews,
                          {keys.api, settings.native_workspaces.host_paths});
  AddDevboxRoutes(router, services->storage(), services->workspaces(), keys.api);
  AddConsoleRoutes(router, previews);
  LogRoutes("api", router);
  LogRoutes("previews", preview_router);
  HttpServer server(loop, std::move(listener.socket), router, settings.limits.request,
                    engine->capacity().connections);
  Shutdown shutdown(loop, server, api, services->runs());
  loop.OnTerminationSignal([&shutdown, patience = settings.shutdown_time]() mutable {
    Log(LogLevel::kInfo, "stopping").With("patience_seconds", patience.count());
    shutdown.Begin(std::exchange(patience, Seconds()));
  });

  // We cannot start another without privileges, so leave that to whatever supervises us.
  Result<int> status = 0;
  std::vector<const LauncherProcess*> launchers = workspace_host.launchers();
  if (const LauncherProcess* of_runs = engine->launcher()) launchers.push_back(of_runs);
  std::list<Watch> deaths;
  for (const LauncherProcess* launcher : launchers) {
    deaths.emplace_back(loop, TRY(launcher->OpenPidfd())).WhenReadable([&] {
      status = Fail("the launcher has died");
      shutdown.Begin({});
    });
  }

  Log(LogLevel::kInfo, "listening")
      .With("address", listener.address)
      .With("previews", preview_listener.address)
      .With("concurrency", engine->capacity().runs)
      .With("total_memory_mib", engine->capacity().total_memory.count)
      .With("python", versions[Language::kPython])
      .With("node", versions[Language::kJavaScript]);
  if (greet) Greet(listener.address, keys.api);
  AnnounceReadiness();
  loop.Run();
  services->storage().workers().Drain();  // Their work uses the doors.
  return status;
}

}  // namespace sandlot
