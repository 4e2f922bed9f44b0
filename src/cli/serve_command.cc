#include <fmt/core.h>

#include <cstdio>

#include "api/native/routes.h"
#include "base/log.h"
#include "cli/api_key.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "http/listener.h"
#include "http/server.h"
#include "jail/identity.h"

namespace sandlot {
namespace {

void Greet(std::string_view address, std::string_view api_key) {
  fmt::print(R"(
Sandlot is serving at http://{0}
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

}  // namespace

Result<int> ServeCommand(const Settings& settings, bool greet) {
  const std::unique_ptr<Engine> engine = TRY(Engine::Start(settings));
  const std::string api_key = TRY(LoadApiKey(settings.data_dir));
  Listener listener = TRY(Listen(settings.listen));
  TRY(DropDaemonPrivileges(settings.first_host_id));
  LogInBackground();

  engine->backend().Warm();
  const std::string python = TRY(engine->Prove(Language::kPython));
  const std::string node = TRY(engine->Prove(Language::kJavaScript));

  EventLoop& loop = engine->loop();
  Router router;
  AddNativeRoutes(router, engine->runs(), api_key);
  HttpServer server(loop, std::move(listener.socket), router, settings.limits.request,
                    engine->capacity().connections);
  loop.OnTerminationSignal([&, patience = settings.shutdown_time]() mutable {
    Log(LogLevel::kInfo, "stopping").With("patience_seconds", patience.count());
    server.Drain(std::exchange(patience, Seconds()), [&loop] { loop.Stop(); });
  });

  // We cannot start another without privileges, so leave that to whatever supervises us.
  Result<int> status = 0;
  Watch launcher(loop, TRY(engine->launcher().OpenPidfd()));
  launcher.WhenReadable([&] {
    status = Fail("the launcher has died");
    server.Drain({}, [&loop] { loop.Stop(); });
  });

  Log(LogLevel::kInfo, "listening")
      .With("address", listener.address)
      .With("concurrency", engine->capacity().runs)
      .With("total_memory_mib", engine->capacity().total_memory.count)
      .With("python", python)
      .With("node", node);
  if (greet) Greet(listener.address, api_key);
  loop.Run();
  return status;
}

}  // namespace sandlot
